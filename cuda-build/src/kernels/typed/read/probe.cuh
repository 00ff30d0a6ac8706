// Templates with which cuda-platform-build asks the device compiler about a type. Each answer is
// an instance of `cuda_platform_answer`, whose name and parameter show in the debug information.

template <int Size, int Alignment, int HasDestructor, int IsSigned, class T>
__device__ __noinline__ void cuda_platform_answer(T *) {}

namespace cuda_platform_probe {

template <class T> struct unqualified { typedef T type; };
template <class T> struct unqualified<const T> { typedef T type; };
template <class T> struct unqualified<volatile T> { typedef T type; };
template <class T> struct unqualified<const volatile T> { typedef T type; };

// The class or enum that is left of a type without its pointers, references and array bounds.
template <class T> struct peel { typedef T type; };
template <class T> struct core : peel<typename unqualified<T>::type> {};
template <class T> struct peel<T *> : core<T> {};
template <class T> struct peel<T *__restrict__> : core<T> {};
template <class T> struct peel<T &> : core<T> {};
template <class T> struct peel<T &&> : core<T> {};
template <class T> struct peel<T[]> : core<T> {};
template <class T, size_t N> struct peel<T[N]> : core<T> {};

template <int N, class... Types> struct nth;
template <class First, class... Rest> struct nth<0, First, Rest...> : core<First> {};
template <int N, class First, class... Rest> struct nth<N, First, Rest...> : nth<N - 1, Rest...> {};

// Only the type of a call to this is used.
template <int N, class... Types> nth<N, Types...> parameter(void (*)(Types...));

template <class T, bool = __is_enum(T)> struct sign { enum { value = 0 }; };
template <class T> struct sign<T, true> {
    typedef __underlying_type(T) integer;
    enum { value = integer(-1) < integer(1) };
};

// A type that is only declared has the size 0.
template <class T, class = void> struct facts {
    static __device__ void report(T *subject) { cuda_platform_answer<0, 0, 0, 0>(subject); }
};
template <class T> struct facts<T, decltype(void(sizeof(T)))> {
    static __device__ void report(T *subject) {
        // The front end describes the members of a type only if some code depends on its size.
        cuda_platform_answer<sizeof(T), alignof(T), !__has_trivial_destructor(T), sign<T>::value>(
            subject + 1);
    }
};

// A question is an explicit instantiation of this, since access rules do not apply to the arguments
// there. It is no kernel, because a kernel template may not have a private type as its argument.
template <int Id, class T>
#ifdef __GNUC__
__attribute__((used))  // The instance for a type of an unnamed namespace would be dropped.
#endif
__device__ void ask(void *subject) {
    facts<T>::report(static_cast<T *>(subject));
}

}  // namespace cuda_platform_probe

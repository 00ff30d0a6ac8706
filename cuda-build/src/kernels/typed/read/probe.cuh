// Templates with which cuda-platform-build asks a compiler about a type. Each answer is an instance
// of `cuda_platform_answer`, whose name and parameter show in the debug information.

template <int Id, int Size, int Alignment, int HasDestructor, int IsTrivial, int IsSigned, class T>
CUDA_PLATFORM_SPACE CUDA_PLATFORM_KEPT void cuda_platform_answer(T *) {}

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
template <class T, decltype(sizeof 0) N> struct peel<T[N]> : core<T> {};

template <int N, class... Types> struct nth;
template <class First, class... Rest> struct nth<0, First, Rest...> : core<First> {};
template <int N, class First, class... Rest> struct nth<N, First, Rest...> : nth<N - 1, Rest...> {};

// Only the type of a call to this is used. The result counts as one more parameter.
template <int N, class Result, class... Types> nth<N, Types..., Result> parameter(Result (*)(Types...));

template <class T, bool = __is_enum(T)> struct sign { enum { value = 0 }; };
template <class T> struct sign<T, true> {
    typedef __underlying_type(T) integer;
    enum { value = integer(-1) < integer(1) };
};

// A type that is only declared has the size 0.
template <int Id, class T, class = void> struct facts {
    static CUDA_PLATFORM_SPACE void report(T *subject) { cuda_platform_answer<Id, 0, 0, 0, 0, 0>(subject); }
};
template <int Id, class T> struct facts<Id, T, decltype(void(sizeof(T)))> {
    static CUDA_PLATFORM_SPACE void report(T *subject) {
        // The front end describes the members of a type only if some code depends on its size.
        cuda_platform_answer<Id, sizeof(T), alignof(T), !__has_trivial_destructor(T),
                             __is_trivially_copyable(T), sign<T>::value>(subject + 1);
    }
};

// A question is an explicit instantiation of this, since access rules do not apply to the arguments
// there. It is no kernel, because a kernel template may not have a private type as its argument.
template <int Id, class T>
#ifdef __GNUC__
__attribute__((used))  // The instance for a type of an unnamed namespace would be dropped.
#endif
CUDA_PLATFORM_SPACE void ask(void *subject) {
    facts<Id, T>::report(static_cast<T *>(subject));
}

}  // namespace cuda_platform_probe

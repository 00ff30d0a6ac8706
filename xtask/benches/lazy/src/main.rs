//! An empty program or, with the feature `libraries` and an argument, one that prints the seconds of a
//! lazy call and of an ordinary dynamic one.

fn main() {
    #[cfg(feature = "libraries")]
    if std::env::args().len() > 1 {
        libraries::compare();
    }
}

#[cfg(feature = "libraries")]
mod libraries {
    use std::ffi::{c_char, c_int, c_void};
    use std::hint::black_box;
    use std::time::Instant;

    type GetProperty = unsafe extern "C" fn(c_int, *mut c_int) -> c_int;

    #[link(name = "cublas")]
    unsafe extern "C" {
        fn cublasGetProperty(property: c_int, value: *mut c_int) -> c_int;
        fn dlopen(name: *const c_char, flags: c_int) -> *mut c_void;
        fn dlsym(library: *mut c_void, name: *const c_char) -> Option<GetProperty>;
    }

    const CALLS: u32 = 100_000;

    fn seconds(call: impl Fn(*mut c_int) -> c_int) -> f64 {
        let (start, mut value) = (Instant::now(), 0);
        (0..CALLS).for_each(|_| assert_eq!(call(&mut value), 0));
        start.elapsed().as_secs_f64() / f64::from(CALLS)
    }

    pub fn compare() {
        let mut major = 0;
        // SAFETY: the function has this signature, and the names end in a zero.
        unsafe {
            cublasGetProperty(0, &mut major);
            let library = dlopen(format!("libcublas.so.{major}\0").as_ptr().cast(), 1);
            // rustc makes a dynamic call through an address that the loader has filled in, as this is.
            let dynamic = black_box(dlsym(library, c"cublasGetProperty".as_ptr()).unwrap());
            let mut best = [f64::MAX; 2];
            for _ in 0..200 {
                best[0] = best[0].min(seconds(|value| cublasGetProperty(0, value)));
                best[1] = best[1].min(seconds(|value| dynamic(0, value)));
            }
            print!("{:e} {:e}", best[0], best[1]);
        }
    }
}

//! Prints the seconds of a hand-written launch, a typed one and a generic one, and their allocations.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_void;
use std::hint::black_box;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use cuda_platform::Launch;

mod kernels {
    cuda_platform::include_kernels!();
}

/// Fewer than the driver's queue holds, so that the time is the caller's and not the GPU's.
const LAUNCHES: u32 = 500;
const ROUNDS: usize = 301;

struct Counting;
static ALLOCATIONS: AtomicUsize = AtomicUsize::new(0);

// SAFETY: each call is passed on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.fetch_add(1, Relaxed);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

type Handle = *mut c_void;
type LaunchKernel = unsafe extern "C" fn(
    Handle,
    u32,
    u32,
    u32,
    u32,
    u32,
    u32,
    u32,
    Handle,
    *mut Handle,
    *mut Handle,
) -> i32;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    if let Err(why) = cuda_platform::check() {
        println!("{}", why.to_string().lines().next().unwrap_or_default());
        return Ok(());
    }
    // SAFETY: the signatures are those in `cuda.h`, and the buffer holds the `n` values.
    unsafe {
        let cuda =
            libloading::Library::new(if cfg!(windows) { "nvcuda.dll" } else { "libcuda.so.1" })?;
        let retain = *cuda
            .get::<unsafe extern "C" fn(*mut Handle, i32) -> i32>("cuDevicePrimaryCtxRetain")?;
        let set_current = *cuda.get::<unsafe extern "C" fn(Handle) -> i32>("cuCtxSetCurrent")?;
        let allocate =
            *cuda.get::<unsafe extern "C" fn(*mut *mut f32, usize) -> i32>("cuMemAlloc_v2")?;
        let synchronize = *cuda.get::<unsafe extern "C" fn() -> i32>("cuCtxSynchronize")?;
        let launch_kernel = *cuda.get::<LaunchKernel>("cuLaunchKernel")?;
        let (mut context, mut buffer) = (null_mut(), null_mut());
        assert_eq!(retain(&mut context, 0) | set_current(context) | allocate(&mut buffer, 4096), 0);

        let module = kernels::saxpy::Module::load()?;
        let function = module.untyped().function("saxpy")?;
        let by_hand = || {
            let (mut n, mut a, mut x, mut y) = black_box((1024_u32, 2_f32, buffer, buffer));
            let blocks = n.div_ceil(256);
            let mut arguments: [Handle; 4] = [
                (&raw mut n).cast(),
                (&raw mut a).cast(),
                (&raw mut x).cast(),
                (&raw mut y).cast(),
            ];
            let (function, arguments) = (function.as_raw(), arguments.as_mut_ptr());
            assert_eq!(
                launch_kernel(
                    function,
                    blocks,
                    1,
                    1,
                    256,
                    1,
                    1,
                    0,
                    null_mut(),
                    arguments,
                    null_mut()
                ),
                0
            );
        };
        let typed = || {
            let (n, a, x, y) = black_box((1024_u32, 2_f32, buffer, buffer));
            module.saxpy(Launch::linear(n), n, a, x, y).unwrap();
        };
        let generic = || {
            let (n, a, x, y) = black_box((1024_u32, 2_f32, buffer, buffer));
            module.axpy::<f32>(Launch::linear(n), n, a, x, y).unwrap();
        };
        typed();
        generic();
        let mut times = [[0.0; ROUNDS]; 3];
        let before = ALLOCATIONS.load(Relaxed);
        for round in 0..ROUNDS {
            for (times, launch) in times.iter_mut().zip([&by_hand as &dyn Fn(), &typed, &generic]) {
                let start = Instant::now();
                (0..LAUNCHES).for_each(|_| launch());
                times[round] = start.elapsed().as_secs_f64() / f64::from(LAUNCHES);
                assert_eq!(synchronize(), 0);
            }
        }
        let allocations = ALLOCATIONS.load(Relaxed) - before;
        times.iter_mut().for_each(|times| times.sort_by(f64::total_cmp));
        let [by_hand, typed, generic] = times.map(|times| times[ROUNDS / 2]);
        println!("{by_hand} {typed} {generic} {allocations}");
    }
    Ok(())
}

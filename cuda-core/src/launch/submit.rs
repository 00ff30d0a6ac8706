//! Handing a launch to the driver, and finding out which limit it broke if the driver refuses.

use ::core::convert::TryFrom;
use ::core::ffi::c_void;
use ::core::sync::atomic::{AtomicBool, Ordering};

use super::shape::{Dimensions, Extent, Launch};

const DEFAULT_BLOCK: u32 = 256;
const DEFAULT_SHARED_MEMORY: u32 = 48 * 1024;
/// The most blocks in a cluster that every GPU with clusters allows.
const PORTABLE_CLUSTER: u64 = 8;

// Values of `CUfunction_attribute`.
const FUNCTION_MAX_THREADS: u32 = 0;
const FUNCTION_STATIC_SHARED: u32 = 1;
const FUNCTION_MAX_DYNAMIC_SHARED: u32 = 8;
const FUNCTION_CLUSTER: [u32; 3] = [11, 12, 13];
const FUNCTION_LARGE_CLUSTERS: u32 = 14;
// Values of `CUdevice_attribute`.
const DEVICE_MAX_THREADS: u32 = 1;
const DEVICE_MAX_BLOCK: [u32; 3] = [2, 3, 4];
const DEVICE_MAX_GRID: [u32; 3] = [5, 6, 7];
const DEVICE_MULTIPROCESSORS: u32 = 16;
const DEVICE_MAX_SHARED: u32 = 97;
const DEVICE_HAS_CLUSTERS: u32 = 120;
// Values of `CUlaunchAttributeID`.
const LAUNCH_COOPERATIVE: u32 = 2;
const LAUNCH_CLUSTER: u32 = 4;

/// The driver's functions, called in the current context. An error is a `CUresult`.
///
/// The `unsafe` methods need a live `CUfunction`, and pointers that the driver can use.
#[allow(clippy::missing_safety_doc)]
pub trait Driver {
    /// `cuLaunchKernel`, or `cuLaunchKernelEx` if `config` has attributes.
    unsafe fn launch(
        &self,
        function: *mut c_void,
        config: &Config,
        arguments: *mut *mut c_void,
    ) -> Result<(), i32>;
    /// `cuFuncGetAttribute`.
    unsafe fn function_attribute(&self, function: *mut c_void, attribute: u32) -> Option<u32>;
    /// `cuFuncSetAttribute`.
    unsafe fn set_function_attribute(&self, function: *mut c_void, attribute: u32, value: u32);
    /// `cuOccupancyMaxActiveBlocksPerMultiprocessor`.
    unsafe fn occupancy(&self, function: *mut c_void, threads: u32, shared: usize) -> Option<u32>;
    /// `cuOccupancyMaxPotentialClusterSize`.
    unsafe fn largest_cluster(&self, function: *mut c_void, config: &Config) -> Option<u32>;
    /// `cuDeviceGetAttribute`.
    fn device_attribute(&self, attribute: u32) -> Option<u32>;
}

/// `CUlaunchConfig`.
#[derive(Debug)]
#[repr(C)]
#[allow(missing_docs)]
pub struct Config {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_memory: u32,
    pub stream: *mut c_void,
    attributes: *const Attribute,
    pub attribute_count: u32,
}

/// `CUlaunchAttribute`, for the values that are up to three integers.
#[repr(C, align(8))]
struct Attribute {
    id: u32,
    _padding: u32,
    value: [u32; 3],
    _rest_of_value: [u32; 13],
}

/// Why a kernel was not launched.
#[derive(Debug)]
pub struct Refusal {
    /// The driver's `CUresult`, if it was asked.
    pub status: Option<i32>,
    /// The limit that the launch broke, if it broke one.
    pub limit: Option<String>,
}

/// A `CUfunction`, with what every launch must know of it.
#[derive(Debug)]
pub struct Function {
    handle: *mut c_void,
    default_block: u32,
    /// The width of the clusters that the kernel's source fixes, or 1.
    cluster_width: u32,
    default_shared_memory: u32,
    has_opted_in: AtomicBool,
    allows_large_clusters: AtomicBool,
}

// SAFETY: only the driver looks behind the handle, and it may be called from any thread.
unsafe impl Send for Function {}
// SAFETY: as above.
unsafe impl Sync for Function {}

impl Function {
    /// # Safety
    ///
    /// `handle` must be a live `CUfunction`.
    pub unsafe fn new(driver: &impl Driver, handle: *mut c_void) -> Self {
        // SAFETY: the caller vouches for the handle.
        let attribute = |attribute| unsafe { driver.function_attribute(handle, attribute) };
        let fixed_cluster = FUNCTION_CLUSTER.map(|side| attribute(side).unwrap_or(1).max(1));
        let function = Self {
            handle,
            default_block: attribute(FUNCTION_MAX_THREADS)
                .map_or(DEFAULT_BLOCK, |most| most.min(DEFAULT_BLOCK)),
            cluster_width: fixed_cluster[0],
            default_shared_memory: attribute(FUNCTION_MAX_DYNAMIC_SHARED)
                .unwrap_or(DEFAULT_SHARED_MEMORY),
            has_opted_in: AtomicBool::new(false),
            allows_large_clusters: AtomicBool::new(false),
        };
        // SAFETY: the caller vouches for the handle.
        unsafe { function.allow_cluster(driver, fixed_cluster) };
        function
    }

    /// Starts the kernel. The limits are looked up only if the driver refuses.
    ///
    /// # Safety
    ///
    /// The function and the stream must be live, and `arguments` must point to the kernel's.
    #[inline]
    pub unsafe fn launch(
        &self,
        driver: &impl Driver,
        launch: &Launch,
        arguments: &mut [*mut c_void],
    ) -> Result<(), Refusal> {
        let refuse = |limit| Refusal { status: None, limit: Some(limit) };
        let block = launch.block.map_or([self.default_block, 1, 1], |block| block.0);
        let grid = match launch.extent {
            Extent::Blocks(grid) => grid.0,
            Extent::Threads(Some(0)) => return Ok(()),
            Extent::Threads(threads) => {
                [self.blocks_for(threads, block, launch).map_err(refuse)?, 1, 1]
            }
        };
        let shared_memory = u32::try_from(launch.shared_memory).unwrap_or(u32::MAX);
        if self.default_shared_memory < shared_memory && !self.has_opted_in.load(Ordering::Acquire)
        {
            // SAFETY: the caller vouches for the function.
            unsafe { self.opt_in_to_shared_memory(driver) };
        }
        let attribute = |id, value| Attribute { id, _padding: 0, value, _rest_of_value: [0; 13] };
        let attributes;
        let mut config = Config {
            grid,
            block,
            shared_memory,
            stream: ::core::ptr::with_exposed_provenance_mut(launch.stream),
            attributes: ::core::ptr::null(),
            attribute_count: 0,
        };
        if launch.cooperative || launch.cluster.is_some() {
            let cluster = launch.cluster.map_or([1; 3], |cluster| cluster.0);
            // SAFETY: the caller vouches for the function.
            unsafe { self.allow_cluster(driver, cluster) };
            attributes = [
                attribute(LAUNCH_COOPERATIVE, [launch.cooperative.into(), 0, 0]),
                attribute(LAUNCH_CLUSTER, cluster),
            ];
            config.attributes = attributes.as_ptr();
            config.attribute_count = 1 + u32::from(launch.cluster.is_some());
        }
        // SAFETY: the caller vouches for the handles and arguments, and the attributes are live.
        unsafe {
            driver.launch(self.handle, &config, arguments.as_mut_ptr()).map_err(|status| Refusal {
                status: Some(status),
                limit: self.broken_limit(driver, launch, &config),
            })
        }
    }

    /// The number of blocks, in whole clusters, that has at least `threads`.
    #[inline]
    fn blocks_for(
        &self,
        threads: Option<u64>,
        block: [u32; 3],
        launch: &Launch,
    ) -> Result<u32, String> {
        let threads = threads.ok_or("its number of threads is negative, or needs over 64 bits")?;
        let cluster = launch.cluster.map_or(self.cluster_width, |cluster| cluster.0[0].max(1));
        let mut blocks = threads.div_ceil(count(block).max(1));
        if cluster > 1 {
            blocks = blocks.checked_next_multiple_of(cluster.into()).unwrap_or(u64::MAX);
        }
        u32::try_from(blocks)
            .map_err(|_| over("the grid's width", blocks, "the GPU's", i32::MAX as u32))
    }

    /// Lets the kernel have clusters that not every GPU allows, if `cluster` is one.
    #[inline]
    unsafe fn allow_cluster(&self, driver: &impl Driver, cluster: [u32; 3]) {
        if PORTABLE_CLUSTER < count(cluster) && !self.allows_large_clusters.load(Ordering::Acquire)
        {
            // SAFETY: the caller vouches for the function.
            unsafe { driver.set_function_attribute(self.handle, FUNCTION_LARGE_CLUSTERS, 1) };
            self.allows_large_clusters.store(true, Ordering::Release);
        }
    }

    /// Lets the kernel have all the shared memory that the GPU allows. Asking for the most, and not
    /// for what one launch needs, keeps threads from lowering each other's limit.
    #[cold]
    unsafe fn opt_in_to_shared_memory(&self, driver: &impl Driver) {
        // SAFETY: the caller vouches for the function.
        unsafe {
            if let Some(most) = self.most_shared_memory(driver) {
                driver.set_function_attribute(self.handle, FUNCTION_MAX_DYNAMIC_SHARED, most);
                self.has_opted_in.store(true, Ordering::Release);
            }
        }
    }

    unsafe fn most_shared_memory(&self, driver: &impl Driver) -> Option<u32> {
        // SAFETY: the caller vouches for the function.
        let used = unsafe { driver.function_attribute(self.handle, FUNCTION_STATIC_SHARED) }?;
        driver.device_attribute(DEVICE_MAX_SHARED)?.checked_sub(used)
    }

    #[cold]
    unsafe fn broken_limit(
        &self,
        driver: &impl Driver,
        launch: &Launch,
        config: &Config,
    ) -> Option<String> {
        // SAFETY: the caller vouches for the function.
        let own = |attribute| unsafe { driver.function_attribute(self.handle, attribute) };
        let check = |what: &str, value: u64, whose: &str, limit: Option<u32>| {
            limit
                .filter(|limit| u64::from(*limit) < value)
                .map(|limit| over(what, value, whose, limit))
        };
        let of_gpu = |what: &str, value, attribute| {
            check(what, value, "the GPU's", driver.device_attribute(attribute))
        };
        let sides = |name: &str, sizes: [u32; 3], attributes: [u32; 3]| {
            (0..3).find_map(|axis| {
                let what = format!("the {}'s {}", name, ["width", "height", "depth"][axis]);
                match sizes[axis] {
                    0 => Some(format!("{} is 0, and must be at least 1", what)),
                    size => of_gpu(&what, size.into(), attributes[axis]),
                }
            })
        };
        let (threads, per_block) = (count(config.block), "the number of threads in a block");
        of_gpu(per_block, threads, DEVICE_MAX_THREADS)
            .or_else(|| sides("block", config.block, DEVICE_MAX_BLOCK))
            .or_else(|| {
                let limit = check(per_block, threads, "this kernel's", own(FUNCTION_MAX_THREADS))?;
                Some(limit + ", which its registers or `__launch_bounds__` set")
            })
            .or_else(|| sides("grid", config.grid, DEVICE_MAX_GRID))
            .or_else(|| {
                // SAFETY: the caller vouches for the function.
                let most = unsafe { self.most_shared_memory(driver) };
                let what = "the number of bytes of dynamic shared memory";
                check(what, launch.shared_memory as u64, "this kernel's", most)
            })
            .or_else(|| {
                let fixed = FUNCTION_CLUSTER.map(|attribute| own(attribute).unwrap_or(0));
                let fixed = Some(Dimensions(fixed)).filter(|fixed| count(fixed.0) != 0);
                let cluster = launch.cluster.or(fixed)?.0;
                broken_cluster_rule(driver, config.grid, cluster, fixed).or_else(|| {
                    let plain = Config { attribute_count: 0, ..*config };
                    // SAFETY: the caller vouches for the function.
                    let most = unsafe { driver.largest_cluster(self.handle, &plain) };
                    check(
                        "the number of blocks in a cluster",
                        count(cluster),
                        "this kernel's",
                        most,
                    )
                })
            })
            .or_else(|| {
                let threads = u32::try_from(threads).ok().filter(|_| launch.cooperative)?;
                // SAFETY: the caller vouches for the function.
                let each = unsafe { driver.occupancy(self.handle, threads, launch.shared_memory) }?;
                let most = each.checked_mul(driver.device_attribute(DEVICE_MULTIPROCESSORS)?);
                let what = "the number of blocks in a cooperative launch";
                check(what, count(config.grid), "this kernel's", most)
            })
    }
}

fn broken_cluster_rule(
    driver: &impl Driver,
    grid: [u32; 3],
    cluster: [u32; 3],
    fixed: Option<Dimensions>,
) -> Option<String> {
    if driver.device_attribute(DEVICE_HAS_CLUSTERS) != Some(1) {
        Some("clusters need a GPU of compute capability 9.0 or later".to_owned())
    } else if let Some(fixed) = fixed.filter(|fixed| fixed.0 != cluster) {
        Some(format!("the cluster is {:?}, and `__cluster_dims__` fixes {:?}", cluster, fixed.0))
    } else if (0..3).any(|axis| grid[axis].checked_rem(cluster[axis]) != Some(0)) {
        Some(format!("the grid {:?} is not a multiple of the cluster {:?}", grid, cluster))
    } else {
        None
    }
}

#[inline]
fn count([x, y, z]: [u32; 3]) -> u64 {
    (u64::from(x) * u64::from(y)).saturating_mul(z.into())
}

#[cold]
fn over(what: &str, value: u64, whose: &str, limit: u32) -> String {
    format!("{} is {}, over {} limit of {}", what, value, whose, limit)
}

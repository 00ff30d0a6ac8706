//! Lists candle's kernels as we built them, and with `check` compares some with the CPU.

use gpu::{Gpu, Launch, Result, float};

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

const ROWS: usize = 8;
const COLUMNS: usize = 256;
const N: usize = ROWS * COLUMNS;

fn main() -> Result<()> {
    for kernel in kernels::ALL {
        println!("{} {:?}", kernel.name, kernel.images);
    }
    if std::env::args().nth(1).as_deref() != Some("check") {
        return Ok(());
    }
    let gpu = Gpu::open()?;
    let x: Vec<f32> = (0..N).map(|i| (i as f32 * 0.37).sin() * 3.0).collect();
    // Each constant has a fatbin and then PTX.
    for image in 0..2 {
        check_images(&gpu, image, &x)?;
    }
    #[cfg(feature = "library")]
    check_library(&gpu, &x)?;
    Ok(())
}

fn compare(name: &str, found: &[f32], expected: &[f32], tolerance: f32) {
    for (i, expected) in expected.iter().enumerate() {
        assert!(
            (found[i] - expected).abs() <= tolerance * (1.0 + expected.abs()),
            "{name}[{i}] is {}, not {expected}",
            found[i]
        );
    }
    println!("{name} is right");
}

fn check_images(gpu: &Gpu, image: usize, x: &[f32]) -> Result<()> {
    // A q8_0 block is a half-precision scale, here 0.5, and 32 signed bytes.
    let weight = |i: usize| (i * 7 % 23) as i8 - 11;
    let block = |block: usize| {
        [0x00, 0x38].into_iter().chain((0..32).map(move |i| weight(block * 32 + i) as u8))
    };
    let (_weights, weights) = gpu.upload(&(0..N / 32).flat_map(block).collect::<Vec<u8>>())?;
    let ((_input, input), (output, out)) = (gpu.upload(x)?, gpu.upload(&[0f32; N])?);

    let (rows, columns, n) = (ROWS as u64, COLUMNS as u64, N as u64);
    let each = |name, arguments: &[u64]| {
        Launch::new(name, (rows, 1), (COLUMNS as u32, 1), &[&[n, 0, 0], arguments].concat())
    };
    let map = |f: fn(f32) -> f32| x.iter().copied().map(f).collect::<Vec<f32>>();
    let softmax = x.chunks(COLUMNS).flat_map(|row| {
        let total: f32 = row.iter().map(|x| x.exp()).sum();
        row.iter().map(move |x| x.exp() / total)
    });
    let product = (0..ROWS)
        .map(|row| (0..COLUMNS).map(|i| 0.5 * f32::from(weight(row * COLUMNS + i)) * x[i]).sum());
    let multiply = Launch::new(
        "dequantize_mul_mat_vec_q8_0_cuda",
        (rows, 1),
        (32, 1),
        &[weights, input, out, columns, rows],
    );
    for (kernel, launch, expected, tolerance) in [
        (
            kernels::AFFINE,
            each("affine_f32", &[input, out, float(2.0), float(1.0)]),
            map(|x| 2.0 * x + 1.0),
            1e-5,
        ),
        (kernels::UNARY, each("usilu_f32", &[input, out]), map(|x| x / (1.0 + (-x).exp())), 1e-5),
        (kernels::BINARY, each("bmul_f32", &[input, input, out]), map(|x| x * x), 1e-5),
        (
            kernels::REDUCE,
            Launch::new("softmax_f32", (rows, 1), (1, 32), &[input, out, columns]),
            softmax.collect(),
            1e-6,
        ),
        (kernels::QUANTIZED, multiply, product.collect(), 1e-3),
    ] {
        let function =
            gpu.load(kernel.images[image].bytes.to_vec())?.load_function(&launch.name)?;
        // SAFETY: the launches follow candle's signatures, and none reaches past a buffer.
        unsafe { gpu.run(&function, &launch, 1) }?;
        compare(&launch.name, &gpu.download(&output)?, &expected, tolerance);
    }
    Ok(())
}

#[cfg(feature = "library")]
fn check_library(gpu: &Gpu, x: &[f32]) -> Result<()> {
    unsafe extern "C" {
        fn launch_mmvq_gguf_quantize_q8_1_f32(
            x: u64,
            y: u64,
            columns: i32,
            padded: i32,
            rows: i32,
            stream: usize,
        );
    }
    // A q8_1 block is two halves and 32 signed bytes, scaled so that the largest is 127.
    let ((_input, input), (output, out)) = (gpu.upload(x)?, gpu.upload(&[0i8; N / 32 * 36])?);
    // SAFETY: both are device addresses of buffers for `N` values, and 0 is the default stream.
    unsafe {
        launch_mmvq_gguf_quantize_q8_1_f32(
            input,
            out,
            COLUMNS as i32,
            COLUMNS as i32,
            ROWS as i32,
            0,
        )
    };
    let found: Vec<f32> = gpu
        .download(&output)?
        .chunks(36)
        .flat_map(|block| &block[4..])
        .map(|q| f32::from(*q) / 127.0)
        .collect();
    let expected = x.chunks(32).flat_map(|block| {
        let largest = block.iter().fold(0f32, |largest, x| largest.max(x.abs()));
        block.iter().map(move |x| x / largest)
    });
    compare("the library's quantize_q8_1", &found, &expected.collect::<Vec<f32>>(), 0.005);
    Ok(())
}

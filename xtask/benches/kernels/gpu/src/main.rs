//! Measurements on candle's kernels.
//!
//! - `gpu present` succeeds if there is a GPU.
//! - `gpu load FILE...` prints the seconds that loading the files took.
//! - `gpu speed DIR DIR` prints each kernel's name and its seconds as built in either folder.

use std::path::Path;
use std::time::Instant;
use std::{env, fs};

use gpu::{Gpu, Launch, Result, float};

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let gpu = Gpu::open()?;
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["present"] => Ok(()),
        ["load", ref files @ ..] => load(&gpu, files),
        ["speed", first, second] => speed(&gpu, [first, second]),
        _ => Err("usage: gpu present | load FILE... | speed DIR DIR".into()),
    }
}

fn load(gpu: &Gpu, files: &[&str]) -> Result<()> {
    let images = files.iter().map(fs::read).collect::<std::io::Result<Vec<_>>>()?;
    let start = Instant::now();
    let _modules = images.into_iter().map(|image| gpu.load(image)).collect::<Result<Vec<_>>>()?;
    println!("{}", start.elapsed().as_secs_f64());
    Ok(())
}

/// Large enough that a kernel's own time hides that of its launch.
const ROWS: u64 = 16384;
const COLUMNS: u64 = 4096;
const BATCH: u64 = 256;

/// Each launch with the stem of its file. Every buffer holds `ROWS * COLUMNS` floats.
fn launches(a: u64, b: u64, out: u64) -> Vec<(&'static str, Launch)> {
    let n = ROWS * COLUMNS;
    let each = |name, arguments: &[u64]| {
        Launch::new(name, (n / 1024, 1), (1024, 1), &[&[n, 0, 0], arguments].concat())
    };
    let mut all = vec![
        ("affine", each("affine_f32", &[a, out, float(2.0), float(1.0)])),
        ("unary", each("ugelu_f32", &[a, out])),
        ("binary", each("bmul_f32", &[a, b, out])),
        ("reduce", Launch::new("softmax_f32", (ROWS, 1), (1, 32), &[a, out, COLUMNS])),
        (
            "reduce",
            Launch::new(
                "rmsnorm_f32",
                (ROWS, 1),
                (1024, 1),
                &[a, out, b, COLUMNS, 1024, float(1e-5)],
            ),
        ),
    ];
    let mut quantized = |name: &str, grid, block, arguments: &[u64]| {
        all.push(("quantized", Launch::new(name, grid, block, arguments)))
    };
    quantized("quantize_q8_1", (COLUMNS / 256, ROWS), (256, 1), &[a, out, COLUMNS, COLUMNS]);
    quantized("dequantize_block_q4_K_f32", (n / 256, 1), (32, 1), &[a, out]);
    for name in ["dequantize_mul_mat_vec_q4_0_cuda", "dequantize_mul_mat_vec_q6_k"] {
        quantized(name, (ROWS, 1), (32, 1), &[a, b, out, COLUMNS, ROWS]);
    }
    for kind in ["q4_0", "q8_0", "q4_K", "q6_K"] {
        let arguments = [a, b, out, COLUMNS, ROWS, COLUMNS, ROWS];
        quantized(&format!("mul_mat_vec_{kind}_q8_1_cuda1"), (ROWS, 1), (32, 4), &arguments);
        quantized(&format!("mul_mat_vec_{kind}_q8_1_cuda8"), (ROWS / 2, 1), (32, 2), &arguments);
    }
    for (kind, tile_rows) in [("q4_0", 128), ("q4_K", 128), ("q6_K", 64)] {
        let arguments = [a, b, out, COLUMNS, ROWS, BATCH, COLUMNS, ROWS];
        quantized(&format!("mul_mat_{kind}"), (ROWS / tile_rows, BATCH / 64), (32, 4), &arguments);
    }
    all
}

fn speed(gpu: &Gpu, dirs: [&str; 2]) -> Result<()> {
    // Any bytes are valid quantised weights, and these are finite as halves too.
    let values: Vec<f32> = (0..ROWS * COLUMNS)
        .map(|i| f32::from_bits(0x3c00_3800 | (i as u32).wrapping_mul(2_654_435_761) & 0x03ff_03ff))
        .collect();
    let buffers = [gpu.upload(&values)?, gpu.upload(&values)?, gpu.upload(&values)?];
    for (file, launch) in launches(buffers[0].1, buffers[1].1, buffers[2].1) {
        let function = |dir| -> Result<_> {
            Ok(gpu
                .load(fs::read(Path::new(dir).join(file).with_extension("fatbin"))?)?
                .load_function(&launch.name)?)
        };
        let (functions, mut best) = ([function(dirs[0])?, function(dirs[1])?], [f64::MAX; 2]);
        // Taking turns keeps the GPU's changing clock from favouring one side.
        for round in 0..20 {
            // SAFETY: the launches follow candle's signatures, and none reaches past a buffer.
            let seconds = unsafe { gpu.run(&functions[round % 2], &launch, 20) }?;
            best[round % 2] = best[round % 2].min(seconds);
        }
        println!("{} {} {}", launch.name, best[0], best[1]);
    }
    Ok(())
}

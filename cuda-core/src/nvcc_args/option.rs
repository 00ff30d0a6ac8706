//! The names of nvcc's options, and which of them take a value.

/// Declares each option that we act on: its variant, short name, long name, and `true` if it takes
/// a value.
macro_rules! options {
    ($($variant:ident $short:literal $long:literal $has_value:literal,)*) => {
        /// An option, under either of its names.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Opt {
            $($variant,)*
            /// An option that we only pass on.
            Other,
            /// A word that is no option: a file, or `-` for the standard input.
            Input,
        }

        const KNOWN: &[(Opt, &str, &str, bool)] = &[$((Opt::$variant, $short, $long, $has_value)),*];
    };
}

options! {
    AllowUnsupportedCompiler "-allow-unsupported-compiler" "--allow-unsupported-compiler" false,
    Arch "-arch" "--gpu-architecture" true,
    Clean "-clean" "--clean-targets" false,
    Code "-code" "--gpu-code" true,
    Compile "-c" "--compile" false,
    Cubin "-cubin" "--cubin" false,
    Cuda "-cuda" "--cuda" false,
    Debug "-g" "--debug" false,
    Define "-D" "--define-macro" true,
    Dependencies "-M" "--generate-dependencies" false,
    Depfile "-MD" "--generate-dependencies-with-compile" false,
    DepfileName "-MF" "--dependency-output" true,
    DepfilePhonyTargets "-MP" "--generate-dependency-targets" false,
    DepfileTarget "-MT" "--dependency-target-name" true,
    DeviceCompile "-dc" "--device-c" false,
    DeviceDebug "-G" "--device-debug" false,
    DeviceLink "-dlink" "--device-link" false,
    DeviceOptimize "-dopt" "--dopt" true,
    DeviceTimeTrace "-fdevice-time-trace" "--fdevice-time-trace" true,
    DeviceWhole "-dw" "--device-w" false,
    DryRun "-dryrun" "--dryrun" false,
    Fatbin "-fatbin" "--fatbin" false,
    Gencode "-gencode" "--generate-code" true,
    Help "-h" "--help" false,
    HostCompiler "-ccbin" "--compiler-bindir" true,
    IncludeDir "-I" "--include-path" true,
    Keep "-keep" "--keep" false,
    Language "-x" "--x" true,
    Lib "-lib" "--lib" false,
    LibraryDir "-L" "--library-path" true,
    LineInfo "-lineinfo" "--generate-line-info" false,
    LtoIr "-ltoir" "--ltoir" false,
    ObjectDirAsTemp "-objtemp" "--objdir-as-tempdir" false,
    Optimize "-O" "--optimize" true,
    OptionsFile "-optf" "--options-file" true,
    OptixIr "-optix-ir" "--optix-ir" false,
    Output "-o" "--output-file" true,
    OutputDir "-odir" "--output-directory" true,
    PreInclude "-include" "--pre-include" true,
    Preprocess "-E" "--preprocess" false,
    Ptx "-ptx" "--ptx" false,
    PtxasOptions "-Xptxas" "--ptxas-options" true,
    Relocatable "-rdc" "--relocatable-device-code" true,
    Run "-run" "--run" false,
    SaveTemps "-save-temps" "--save-temps" false,
    Shared "-shared" "--shared" false,
    Standard "-std" "--std" true,
    SystemIncludeDir "-isystem" "--system-include" true,
    Threads "-t" "--threads" true,
    Time "-time" "--time" true,
    Undefine "-U" "--undefine-macro" true,
    UserDependencies "-MM" "--generate-nonsystem-dependencies" false,
    UserDepfile "-MMD" "--generate-nonsystem-dependencies-with-compile" false,
    Verbose "-v" "--verbose" false,
    Version "-V" "--version" false,
}

/// The other options that take a value, which may look like an option itself. One name stands for
/// both where the two differ only in their dashes.
const OTHERS_WITH_VALUE: &str = "\
    Ofast-compile Ofc Werror arbin archiver-binary brief-diag brief-diagnostics compress-mode \
    cudadevrt cudart ddp default-stream dependency-drive-prefix device-entity-has-hidden-visibility \
    device-stack-protector diag-error diag-suppress diag-warn dp drive-prefix e entries fmad \
    frandom-seed ftemplate-backtrace-limit ftemplate-depth ftz hls host-linker-script idp \
    input-drive-prefix jtd jump-table-density keep-dir l ldir libdevice-directory library m machine \
    maxrregcount opt-info optimization-info prec-div prec-sqrt qpp-config run-args sanitize \
    split-compile split-compile-extended static-global-template-stub target-dir target-directory";

impl Opt {
    /// The option of this name, and whether it takes a value; `None` if we know nothing of it.
    pub(super) fn lookup(name: &str) -> Option<(Self, bool)> {
        if let Some(row) = KNOWN.iter().find(|(_, short, long, _)| name == *short || name == *long)
        {
            return Some((row.0, row.3));
        }
        let bare = name.strip_prefix("--").or(name.strip_prefix('-'))?;
        // nvcc has more of these than its help lists, such as `-Xcicc` and `--fatbin-options`.
        let is_for_a_tool =
            name.starts_with("-X") || (name.starts_with("--") && name.ends_with("-options"));
        let has_value = is_for_a_tool || OTHERS_WITH_VALUE.split(' ').any(|other| other == bare);
        has_value.then_some((Self::Other, true))
    }

    /// Reads a `word` such as `-Idir` or `-t4`, in which the value follows the letter directly.
    pub(super) fn joined(word: &str) -> Option<(Self, &str, &str)> {
        let (name, value) = word.split_at_checked(2)?;
        let (option, _) = Self::lookup(name)?;
        let joins = match option {
            Self::Define
            | Self::Undefine
            | Self::IncludeDir
            | Self::LibraryDir
            | Self::Optimize => true,
            Self::Threads => value.parse::<u16>().is_ok(),
            _ => false,
        };
        joins.then_some((option, name, value))
    }
}

//! What must hold for any input to each parser. Each function says whether the input parsed.

use cuda_platform_build::internal::testing::{
    Flavour, Linked, Outline, Side, Subject, TypedSource, read_signatures, render,
};
use cuda_platform_build::internal::typed::{SignatureFile, demangle};
use cuda_platform_build::{Capability, Release, Version};
use cuda_platform_core::platform::Platform;
pub use cuda_platform_nvcc::parsers::{dry_run, preprocessed, windows_dry_run};
use cuda_platform_select::{
    ArchSupport, Archs, Env, Limits, Pin, Selection, Settings, Target, parse_file,
};

/// A version or a requirement displays as text that means the same.
pub fn version(text: &str) -> bool {
    let version = text
        .parse::<Version>()
        .inspect(|version| assert_eq!(version.to_string().parse(), Ok(*version)));
    let pin = text
        .parse::<Pin>()
        .inspect(|pin| assert_eq!(pin.to_string().parse().as_ref(), Ok(pin), "{text:?}"));
    version.is_ok() || pin.is_ok()
}

/// A list comes only to code that the toolkit can build, each piece of which parses back.
pub fn archs(text: &str) -> bool {
    let Ok(archs) = text.parse::<Archs>() else { return false };
    let release = Release::new(12, 9);
    let toolkit = ArchSupport {
        release,
        capabilities: &Capability::targeted_by(release),
        platform: Platform::LinuxX86_64,
    };
    for target in archs.resolve(toolkit, &[]).unwrap_or_default() {
        assert!(toolkit.targets(target.code.arch()), "{text:?}");
        assert_eq!(target.to_string().parse::<Target>(), Ok(target));
    }
    true
}

/// Any file, and any value in it, gives settings or an error with a remedy.
pub fn settings(bytes: &[u8]) -> bool {
    let read = parse_file(bytes, "cuda-platform.toml".as_ref()).and_then(|values| {
        let env: Env = values
            .into_iter()
            .map(|(name, text)| (name.variable(), text))
            .chain([("HOME".into(), "/h".into())])
            .collect();
        Settings::read(&env, None).map(|settings| settings.shown())
    });
    read.inspect_err(|error| assert!(error.to_string().contains("\nhint: "), "{error}")).is_ok()
}

/// Each prerequisite is a word of its own.
pub fn depfile(text: &str) -> bool {
    let files = cuda_platform_build::internal::testing::parse_depfile(text);
    assert!(
        files.iter().flatten().all(|file| !file.is_empty() && !file.contains('\n')),
        "{text:?}"
    );
    files.is_some()
}

/// A limit is found only where its error is.
pub fn host_config(text: &str) -> bool {
    let found = Limits::parse(text) != Limits::default();
    assert!(!found || text.contains("unsupported"), "{text:?}");
    found
}

/// What decodes, encodes to the same selection.
pub fn selection(text: &str) -> bool {
    let Ok(selection) = Selection::decode(text) else { return false };
    if let Ok(again) = selection.encode() {
        assert_eq!(Selection::decode(&again).unwrap(), selection);
    }
    true
}

/// The engine keeps a command line's words. As a variable, they give settings or a remedy.
pub fn nvcc_options(text: &str) -> bool {
    let env: Env = [("HOME", "/h"), ("NVCC_APPEND_FLAGS", text)].into_iter().collect();
    if let Err(error) = Settings::read(&env, None) {
        assert!(error.to_string().contains("\nhint: "), "{error}");
    }
    cuda_platform_nvcc::parsers::options(text)
}

/// What is read from PTX and its DWARF can be saved, read back and turned into Rust. It parsed if
/// it has a kernel.
pub fn signatures(ptx: &str) -> bool {
    let compile = |_: &str| Ok(Ok(ptx.into()));
    let (source, outline) = ("/a.cu".as_ref(), &Outline::default());
    let subject = Subject { source, appended: "", outline, side: Side::Device, toolkit_dirs: &[] };
    let Ok(signatures) = read_signatures(subject, &compile) else { return false };
    let mut file = SignatureFile::default();
    file.sources.insert("a".to_owned(), signatures.clone());
    assert_eq!(SignatureFile::parse(&file.to_json()).unwrap().to_json(), file.to_json());
    let code = Linked::Images { constant: "A".to_owned(), apart: Vec::new() };
    let source =
        TypedSource { name: "a".to_owned(), code, signatures, mappings: Default::default() };
    assert!(render(&[&source], Flavour::Runtime).contains("mod a"));
    !source.signatures.kernels.is_empty()
}

/// A symbol is its own name unless it is mangled, and only a mangled one has parameters.
pub fn symbol(text: &str) -> bool {
    let name = demangle::name(text);
    assert!(name.ends_with(demangle::unqualified(&name)));
    assert!(text.starts_with("_Z") || (name == text && demangle::parameters(text).is_none()));
    demangle::parameters(text).is_some()
}

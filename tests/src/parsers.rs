//! What must hold for any input to each parser. Each function says whether the input parsed.

use cuda_platform_build::internal::testing::{ArchSupport, Archs, Limits, parse_file};
use cuda_platform_build::internal::{Env, Pin, Selection, Settings, Target};
use cuda_platform_build::{Capability, Release, Version};
use cuda_platform_core::platform::Platform;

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

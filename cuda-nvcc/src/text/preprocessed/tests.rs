use super::*;

fn read(text: &str) -> Preprocessed {
    Preprocessed::read(&mut text.as_bytes().to_vec(), "a.cu", &Default::default()).unwrap()
}

#[test]
fn a_quoted_include_starts_beside_the_real_file_whatever_line_says() {
    let text = "# 1 \"a.cu\"\n#include <x.h>\n# 1 \"in\\\\c/x.h\" 1 3\n# 9 \"gen.in\"\n\
                #include_next \"y.h\"\n# 2 \"a.cu\" 2\n#include \"z.h\" /* clang -E -dI */\n";
    let mut bytes = text.as_bytes().to_vec();
    let found = Preprocessed::read(&mut bytes, "a.cu", &Default::default()).unwrap();
    let includes = found.includes.iter().map(|it| (it.name.as_str(), it.beside.as_deref()));
    assert_eq!(
        Vec::from_iter(includes),
        [("x.h", None), ("y.h", Some("in\\c/x.h")), ("z.h", Some("a.cu"))]
    );
    assert_eq!(found.headers, [Header { path: "in\\c/x.h".into(), is_system: true }]);
    assert!(!bytes::contains(&bytes, "include") && bytes.len() == text.len());
}

#[test]
fn every_byte_of_a_raw_string_counts() {
    let code = |inside: &str| read(&format!("s = \"ERROR\"; t = R\"x({inside})x\";\n")).code;
    let insides =
        ["\n", "\n\n", " \n", "\n ", "\n# 1 \"a\"\n", "\n# 2 \"a\"\n", "\n#include <a>\n"];
    assert_eq!(BTreeSet::from_iter(insides.map(code)).len(), insides.len());
}

#[test]
fn layout_changes_the_places_and_never_the_code() {
    let mut rng = fastrand::Rng::with_seed(1);
    let expected = read("int a0;\nint a1;\nint a2;\nint a3;\n").code;
    for _ in 0..2000 {
        let (mut text, mut places) = ("# 1 \"a.cu\"\n".to_owned(), Vec::new());
        let (mut file, mut line) = ("a.cu", 1);
        for index in 0..4 {
            if rng.bool() {
                (file, line) = (["a.cu", "b c.h", "é.h"][rng.usize(..3)], rng.u32(1..999));
                text += &format!("# {line} \"{file}\"\n");
            }
            let (blanks, indent) = (rng.usize(..3), rng.usize(..3));
            text += &format!("{}{}int a{index};\n", " \n".repeat(blanks), " ".repeat(indent));
            places.push((file, line + blanks as u32, indent));
            line += blanks as u32 + 1;
        }
        let found = read(&text);
        assert_eq!(found.code, expected, "{text}");
        let named = |place: &Place| (found.names[place.file].as_str(), place.line, place.indent);
        assert_eq!(Vec::from_iter(found.places.iter().map(named)), places, "{text}");
    }
    assert_ne!(read("# 1 \"s.h\" 3\nint a0;\nint a1;\nint a2;\nint a3;\n").code, expected);
}

#[test]
fn no_text_makes_the_reader_panic() {
    let parts = ["# ", "1", " \"", "\"", "\\", "\n", "R\"", "(", ")", "#include", "<", " 2", "377"];
    let mut rng = fastrand::Rng::with_seed(2);
    for _ in 0..20_000 {
        let text: String = (0..rng.usize(..14)).map(|_| parts[rng.usize(..parts.len())]).collect();
        if let Some(found) =
            Preprocessed::read(&mut text.clone().into_bytes(), "a.cu", &Default::default())
        {
            assert!(found.places.len() <= text.lines().count(), "{text:?}");
        }
    }
}

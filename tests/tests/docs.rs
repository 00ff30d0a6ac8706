//! The manual says what the code does.

use cuda_platform_core::files::walk;
use cuda_platform_core::layout::entries;
use cuda_platform_select::{NAMING_VARIABLES, Name};
use cuda_platform_tests::{assert_contains, repo};

fn page(path: &str) -> String {
    std::fs::read_to_string(repo().join(path)).unwrap()
}

#[test]
fn the_settings_page_has_each_setting_and_no_other() {
    let text = page("docs/settings.md");
    let table = text.split("\n## ").find(|section| section.starts_with("The settings")).unwrap();
    let documented: Vec<&str> =
        table.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect();
    assert_eq!(documented, Name::ALL.map(Name::key));
    for variable in
        Name::ALL.iter().flat_map(|name| name.other_variables()).chain(&NAMING_VARIABLES)
    {
        assert_contains(&text, &format!("`{variable}`"));
    }
}

#[test]
fn the_readme_links_to_every_page() {
    let readme = page("README.md");
    for path in entries(&repo().join("docs")) {
        assert_contains(&readme, &format!("](docs/{})", path.file_name().unwrap().display()));
    }
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let tops = ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(|name| repo().join(name));
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && !"-_".contains(c), "")
    };
    let mut links = 0;
    for from in entries(&repo().join("docs")).into_iter().chain(tops) {
        let text = std::fs::read_to_string(&from).unwrap();
        for link in text.split("](").skip(1).filter_map(|rest| rest.split(')').next()) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let to = if file.is_empty() { from.clone() } else { from.with_file_name(file) };
            let has_heading =
                |text: String| text.lines().any(|it| it.starts_with('#') && anchor(it) == heading);
            let leads = if heading.is_empty() {
                to.exists()
            } else {
                std::fs::read_to_string(&to).is_ok_and(has_heading)
            };
            assert!(leads, "{link} in {}", from.display());
            links += 1;
        }
    }
    assert!(links > 50, "{links}");
}

#[test]
fn the_page_of_errors_quotes_our_messages_as_they_are() {
    let dirs =
        ["src", "cuda-core/src", "cuda-select/src", "cuda-cli/src"].map(|it| repo().join(it));
    let files = dirs.iter().flat_map(|dir| walk(dir).unwrap().into_iter().map(|it| dir.join(it)));
    let source: String = files.map(|file| std::fs::read_to_string(file).unwrap()).collect();
    let text = page("docs/errors.md");
    let rows = text.split_once("## From us").unwrap().1.lines();
    let quoted = Vec::from_iter(rows.filter_map(|row| row.strip_prefix("| `")?.split('`').next()));
    assert!(quoted.len() > 5, "{quoted:?}");
    for message in quoted {
        assert!(source.contains(message), "no code says `{message}`");
    }
}

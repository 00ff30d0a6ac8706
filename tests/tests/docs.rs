//! The manual says what the code does.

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

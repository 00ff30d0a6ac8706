//! Finding the templates that `instantiate` names among the sources.

use cuda_platform_core::list;

use super::instances::Instance;
use crate::Result;
use crate::kernels::describe::{Description, bad_input};
use crate::kernels::typed::outline::{Outline, Owner, Template};

/// Each instance costs a compile, so more than this are taken for a mistake.
const MOST_INSTANCES: usize = 10_000;

/// The instances of each source, given their `outlines`.
pub fn instances(description: &Description, outlines: &[Outline]) -> Result<Vec<Vec<Instance>>> {
    let mut all = vec![Vec::new(); outlines.len()];
    for (name, choices) in &description.instantiations {
        let combinations = combinations(name, choices)?;
        for (source, template) in find(name, outlines)? {
            for arguments in &combinations {
                let instance =
                    Instance { template: template.name.clone(), arguments: arguments.clone() };
                if !all[source].contains(&instance) {
                    all[source].push(instance);
                }
            }
        }
    }
    Ok(all)
}

fn combinations(name: &str, choices: &[Vec<String>]) -> Result<Vec<Vec<String>>> {
    let refuse = |why: String| {
        let hint = "give a list for each argument, as in `&[&[\"float\", \"__half\"], &[\"64\"]]`";
        Err(bad_input(format!("`instantiate` cannot build `{name}`: {why}"), hint))
    };
    let is_odd = |text: &&String| text.trim().is_empty() || text.contains(char::is_control);
    let count = choices.iter().fold(1, |count, list| list.len().saturating_mul(count));
    if let Some(text) = choices.iter().flatten().find(is_odd) {
        return refuse(format!("{text:?} is no template argument"));
    } else if count == 0 {
        return refuse("one of its lists is empty".to_owned());
    } else if count > MOST_INSTANCES {
        return refuse(format!("its lists have over {MOST_INSTANCES} combinations"));
    }
    Ok(choices.iter().fold(vec![Vec::new()], |starts, list| {
        let extended = starts.iter().flat_map(|start: &Vec<String>| {
            list.iter().map(move |choice| [start, &[choice.trim().to_owned()][..]].concat())
        });
        extended.collect()
    }))
}

/// The sources that define the template `name` themselves, or else those that include it. Its
/// namespaces may be left off.
fn find<'a>(name: &str, outlines: &'a [Outline]) -> Result<Vec<(usize, &'a Template)>> {
    let all = outlines
        .iter()
        .enumerate()
        .flat_map(|(at, it)| it.templates.iter().map(move |it| (at, it)));
    let name = name.trim().trim_start_matches("::");
    let mut found = Vec::from_iter(all.clone().filter(|(_, it)| it.name == name));
    if found.is_empty() {
        found.extend(all.clone().filter(|(_, it)| it.name.ends_with(&format!("::{name}"))));
    }
    let names = |templates: &mut dyn Iterator<Item = &(usize, &Template)>| {
        std::collections::BTreeSet::from_iter(templates.map(|(_, it)| format!("`{}`", it.name)))
    };
    let matching = names(&mut found.iter());
    if matching.len() > 1 {
        let message = format!("`instantiate` is given `{name}`, which could be {}", list(matching));
        return Err(bad_input(message, "name it with its namespaces"));
    } else if matching.is_empty() {
        let own = Vec::from_iter(all.filter(|(_, it)| it.owner != Owner::Library));
        let hint = match names(&mut own.iter()) {
            known if known.is_empty() => "add the file that defines it to the sources".to_owned(),
            known => format!("the sources have {}", list(known)),
        };
        let message = format!("`instantiate` finds no `__global__` template named `{name}`");
        return Err(bad_input(message, hint));
    }
    if found.iter().any(|(_, it)| it.owner == Owner::Source) {
        found.retain(|(_, it)| it.owner == Owner::Source);
    }
    Ok(found)
}

//! One set of signatures from those of several architectures.

use std::collections::BTreeMap;

use super::model::{Form, Kernel, Signatures, Type, Types};

/// One architecture's version of a kernel or variable.
struct Version<'a, T> {
    /// An index into the architectures.
    arch: usize,
    item: &'a T,
    /// The types of its parameters or its own, and all that they lead to.
    shape: (Vec<&'a Type>, Types),
}

/// Keeps what has the same types on every architecture that has it. Each is named like `90a`.
pub fn merge(per_arch: &[(&str, Signatures)]) -> Signatures {
    let mut merged = Signatures::default();
    let (mut kernels, mut variables) = (BTreeMap::new(), BTreeMap::new());
    for (arch, (_, signatures)) in per_arch.iter().enumerate() {
        let shape = |types: Vec<_>| (types.clone(), signatures.reachable(types));
        for item in &signatures.kernels {
            let version = Version { arch, item, shape: shape(item.all_types().collect()) };
            let overloads: &mut BTreeMap<_, Vec<_>> = kernels.entry(&item.name).or_default();
            overloads.entry(&item.symbol).or_default().push(version);
        }
        for item in &signatures.variables {
            let version = Version { arch, item, shape: shape(vec![&item.ty]) };
            variables.entry(&item.name).or_insert_with(Vec::new).push(version);
        }
        for left_out in &signatures.left_out {
            merged.leave_out(&left_out.name, left_out.lacks, &left_out.reason);
        }
        merged.has_state |= signatures.has_state;
        for constant in &signatures.constants {
            if !per_arch.iter().all(|(_, other)| other.constants.contains(constant)) {
                let reason = "it differs between architectures";
                merged.leave_out(&constant.name, Form::Constant, reason);
            } else if arch == 0 {
                merged.constants.push(constant.clone());
            }
        }
    }
    // What one architecture left out has other types there than on those that kept it.
    let dropped_by = |name: &str, archs: &[usize]| -> Vec<usize> {
        let dropped = per_arch.iter().enumerate().filter(|(arch, (_, signatures))| {
            !archs.contains(arch) && signatures.left_out.iter().any(|it| it.name == name)
        });
        dropped.map(|entry| entry.0).collect()
    };
    for (name, overloads) in &kernels {
        for versions in overloads.values() {
            let archs = archs_of(versions);
            // A C++ kernel whose parameters differ has another symbol on the other architectures.
            let mut others = dropped_by(name, &archs);
            others.extend(
                overloads
                    .values()
                    .map(|other| archs_of(other))
                    .filter(|other| other.iter().all(|arch| !archs.contains(arch)))
                    .flatten(),
            );
            if let Some(kernel) = agreed(&mut merged, per_arch, name, versions, others) {
                let only_for = archs.iter().filter(|_| archs.len() < per_arch.len());
                let only_for = only_for.map(|arch| per_arch[*arch].0.to_owned()).collect();
                merged.kernels.push(Kernel { only_for, ..kernel.clone() });
            }
        }
    }
    for (name, versions) in &variables {
        let others = dropped_by(name, &archs_of(versions));
        let variable = agreed(&mut merged, per_arch, name, versions, others);
        merged.variables.extend(variable.cloned());
    }
    merged
}

fn archs_of<T>(versions: &[Version<'_, T>]) -> Vec<usize> {
    versions.iter().map(|version| version.arch).collect()
}

/// The item, with its types added to `merged`, if all `versions` are alike and no architecture is
/// known to be `different`.
fn agreed<'a, T>(
    merged: &mut Signatures,
    per_arch: &[(&str, Signatures)],
    name: &str,
    versions: &[Version<'a, T>],
    mut different: Vec<usize>,
) -> Option<&'a T> {
    let first = versions.first()?;
    different.extend(versions.iter().filter(|it| it.shape != first.shape).map(|it| it.arch));
    if let Some(other) = different.into_iter().min() {
        let [older, newer] =
            [first.arch.min(other), first.arch.max(other)].map(|at| per_arch[at].0);
        let pair = format!("compute_{older}, compute_{newer}");
        if !merged.left_out.iter().any(|left_out| left_out.name == name) {
            let reason = format!("its types differ between architectures ({pair})");
            merged.leave_out(name, Form::Method, reason);
        }
        return None;
    }
    if !merged.import(first.shape.1.clone()) {
        merged.leave_out(name, Form::Method, "its types differ between architectures");
        return None;
    }
    Some(first.item)
}

//! Finding the device code in a file, wherever it is: Rust embeds it as plain data.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use cuda_platform_core::{Capability, Code, Release};
use memchr::memmem;

use super::fatbin::{self, Fatbin};
use super::ptx::{self, Header, Label};

/// Forms of one piece of code, of which the driver loads the one that suits the GPU.
#[derive(Clone, Debug, Default)]
pub struct Image {
    /// Each form, and the oldest driver that loads it, if that is known.
    pub forms: Vec<(Code, Option<Release>)>,
    /// Nothing loads one that has no function.
    pub is_empty: bool,
    /// Its first bytes, which are the same in the file that it was linked from.
    pub start: Vec<u8>,
}

impl Image {
    pub fn codes(&self) -> impl Iterator<Item = Code> {
        self.forms.iter().map(|form| form.0)
    }

    /// The form that `gpu` gets: machine code if there is any for it.
    pub fn form_for(&self, gpu: Capability) -> Option<(Code, Option<Release>)> {
        let usable = self.forms.iter().filter(|(code, _)| code.runs_on(gpu));
        usable.max_by_key(|(code, _)| (code.is_cubin(), *code)).copied()
    }
}

/// The images in the `parts` of one file.
pub fn images_in(parts: &[&[u8]]) -> Vec<Image> {
    let mut scan = Scan::default();
    let taken = Vec::from_iter(parts.iter().map(|part| scan.fatbins_and_cubins(part)));
    for (part, taken) in parts.iter().zip(taken) {
        gaps(&taken, part.len()).for_each(|gap| scan.texts(&part[gap]));
    }
    scan.images.push(scan.cubins);
    scan.images.retain(|image| !image.forms.is_empty());
    scan.images
}

#[derive(Default)]
struct Scan {
    images: Vec<Image>,
    /// A program picks among bare cubins by itself, so they count as forms of one image.
    cubins: Image,
    /// The fatbins that stand in for a text.
    assembled: Vec<(Label, Image)>,
    seen: BTreeSet<Label>,
    /// The driver of each kind of cubin. Unpacking them all would take minutes for cuBLAS.
    drivers: BTreeMap<(Code, Release), Option<Release>>,
}

impl Scan {
    /// Gives the ranges that they take, in order.
    fn fatbins_and_cubins(&mut self, data: &[u8]) -> Vec<Range<usize>> {
        let (mut taken, mut from) = (Vec::new(), 0);
        let finder = memmem::Finder::new(&fatbin::MAGIC);
        while let Some(at) = finder.find(&data[from..]).map(|at| from + at) {
            let size = Fatbin::at(&data[at..]).map(|fatbin| self.add_fatbin(&fatbin, data, at));
            taken.extend(size.map(|size| at..at + size));
            from = at + size.unwrap_or(1);
        }
        for gap in Vec::from_iter(gaps(&taken, data.len())) {
            let mut end = gap.start;
            for at in memmem::find_iter(&data[gap.clone()], fatbin::CUBIN_MAGIC) {
                let at = gap.start + at;
                if let Some(cubin) =
                    (at >= end).then(|| fatbin::cubin_at(&data[at..gap.end])).flatten()
                {
                    self.cubins.forms.push((Code::Cubin(cubin.arch), cubin.driver));
                    end = at + cubin.size;
                    taken.push(at..end);
                }
            }
        }
        taken.sort_by_key(|range| range.start);
        taken
    }

    fn add_fatbin(&mut self, fatbin: &Fatbin<'_>, data: &[u8], at: usize) -> usize {
        let form = |entry: &fatbin::Member<'_>| {
            let of_cubin = || entry.code.is_cubin().then(|| entry.cubin()?.driver)?;
            let of_kind = *self.drivers.entry((entry.code, entry.version)).or_insert_with(of_cubin);
            (entry.code, entry.driver().max(of_kind))
        };
        let start = data[at..at + fatbin.size.min(512)].to_vec();
        let is_empty = fatbin.entries.iter().all(fatbin::Member::is_empty);
        let image = Image { forms: fatbin.entries.iter().map(form).collect(), is_empty, start };
        match Label::at_end_of(&data[..at]) {
            Some(label) => self.assembled.push((label, image)),
            None => self.images.push(image),
        }
        fatbin.size
    }

    fn texts(&mut self, data: &[u8]) {
        for at in memmem::find_iter(data, ptx::TARGET) {
            let Some(header) = Header::at(data, at) else { continue };
            let assembled = self.assembled.iter().find(|(label, _)| label.names(data, at));
            // The compiler may have made several copies of a text, which all get the one fatbin.
            if assembled.is_some_and(|(label, _)| !self.seen.insert(*label)) {
                continue;
            }
            let mut image = assembled.map(|(_, image)| image.clone()).unwrap_or_default();
            image.forms.push((Code::Ptx(header.arch), Some(ptx::release_of(header.version))));
            image.start =
                data[at..].iter().take(512).take_while(|it| **it != b'{').copied().collect();
            self.images.push(image);
        }
    }
}

/// What the sorted ranges `taken` leave of `0..size`.
fn gaps(taken: &[Range<usize>], size: usize) -> impl Iterator<Item = Range<usize>> {
    let starts = [0].into_iter().chain(taken.iter().map(|range| range.end));
    let ends = taken.iter().map(|range| range.start).chain([size]);
    starts.zip(ends).map(|(start, end)| start..end)
}

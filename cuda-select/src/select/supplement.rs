//! Gives the winner the components that it lacks and that can be installed beside it.

use std::path::PathBuf;

use cuda_platform_core::Component;

use super::attempt::Failure;
use super::{Candidate, Reason};
use crate::ErrorKind;
use crate::inputs::request::Request;
use crate::managed::catalog::Catalog;
use crate::managed::installer::{Download, Installer};
use crate::managed::store::Progress;
use crate::managed::supplement::{Offer, Supplier, own_copy};
use crate::{Error, toolkit};

/// Without `download`, what the store lacks is only noted in [`Candidate::awaited`].
pub(super) fn complete(
    winner: &mut Candidate,
    request: &Request<'_>,
    download: Download<'_>,
) -> Result<(), Failure> {
    let Some(release) = winner.release().filter(|_| !winner.lacking.is_empty()) else {
        return Ok(());
    };
    let catalog = Catalog::of(request).map_err(Failure::Fatal)?;
    let (supplier, installer) = (Supplier::new(&catalog, request), Installer::of(request));
    winner.awaited.clear();
    for component in winner.lacking.clone() {
        let offers = (supplier.offers(component, release))
            .map_err(|why| Failure::Candidate(Reason::Unobtainable(why)))?;
        let dir = match (installer.find(&offers[0].set), download) {
            (Some(dir), _) => dir,
            (None, Some(progress)) => {
                install(component, &offers, &installer, progress, &mut winner.detours)?
            }
            (None, None) => {
                winner.awaited.extend(offers.into_iter().next().map(|offer| offer.set));
                continue;
            }
        };
        if let Some(toolkit) = &mut winner.toolkit {
            toolkit::supplement(toolkit, component, &dir, request)
                .map_err(|defect| Failure::Candidate(Reason::Defect(defect)))?;
        }
    }
    Ok(())
}

/// Installs the first of `offers` whose channel delivers.
fn install(
    component: Component,
    offers: &[Offer],
    installer: &Installer<'_>,
    progress: &dyn Fn(Progress<'_>),
    detours: &mut Vec<String>,
) -> Result<PathBuf, Failure> {
    let mut reasons = Vec::new();
    for Offer { set, .. } in offers {
        match installer.install(set, progress) {
            Ok(dir) => {
                let detour = |why| format!("{component} comes from {}, because {why}", set.channel);
                detours.extend(reasons.iter().map(detour));
                return Ok(dir);
            }
            Err(error) if error.kind() == ErrorKind::Install => reasons.push(error.summary()),
            Err(error) => return Err(Failure::Fatal(error)),
        }
    }
    let message = format!("cannot download {component}");
    // No toolkit comes with CUTLASS, so no other would do better.
    let row = component.row();
    Err(if row.addon.is_some() && row.is_separable {
        let hint =
            format!("check the network and the client's configuration, or {}", own_copy(component));
        Failure::Fatal(Error::new(ErrorKind::Install, message).details(reasons).hint(hint))
    } else {
        Failure::Candidate(Reason::Install(format!("{message}: {}", reasons.join("; "))))
    })
}

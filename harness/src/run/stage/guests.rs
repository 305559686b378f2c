//! What a session needs of its stage: ways in for the test's own code, and steps that come later.

use std::{net::Ipv4Addr, path::PathBuf, time::Duration};

use super::{Stage, StepError, windows::Moment};
use crate::{
    access::Access,
    history::{EndReason, Replica},
    proxy::{ListenerSpec, Proxy},
    scenario::{Action, Control, NamespacedName, Plan},
};

/// A step that comes this soon after a `start` follows it as it would in a scenario.
const AT_ONCE: Duration = Duration::from_secs(1);

/// A way to the apiserver for code that the harness does not run.
pub struct Guest {
    pub access: Access,
    pub kubeconfig: PathBuf,
}

impl Stage {
    /// The run's proxy.
    pub fn proxy(&self) -> &Proxy {
        &self.around.proxy
    }

    /// The harness's own way in.
    pub fn admin(&self) -> Guest {
        Guest { access: self.around.cluster.admin().clone(), kubeconfig: self.values.kubeconfig.clone() }
    }

    /// A recorded way in for a client that the harness does not run.
    pub async fn admit(&mut self, name: &str, account: Option<&NamespacedName>) -> Result<Guest, StepError> {
        self.require_account(account).await?;
        let spec = ListenerSpec {
            replica: Replica::new(name, 0),
            credentials: self.around.cluster.identity(name, account).await?,
            bind: Ipv4Addr::LOCALHOST.into(),
            on_crash: None,
        };
        let listener = self.around.proxy.listen(spec).await?;
        let access = listener.access();
        let kubeconfig = self.around.scratch.write_private(format!("{name}-0.kubeconfig"), access.kubeconfig())?;
        self.guests.push(listener);
        Ok(Guest { access, kubeconfig })
    }

    /// Takes the steps of `plan` from `first` on. It is the plan that the stage began with, grown since.
    pub async fn play(&mut self, plan: &Plan, first: usize) -> Result<(), EndReason> {
        let now = self.around.recorder.now();
        let last = self.plan.previews.last().map(|(_, step)| &step.action).filter(|_| first > 0);
        // The window after a start must not miss what the operator did first.
        let just_started = matches!(last, Some(Action::Control(Control::Start | Control::Restart, _)));
        if !just_started || now - self.last_end.at > AT_ONCE {
            self.last_end = Moment::at(now);
        }
        self.plan = plan.clone();
        self.guarded(&plan.steps[first..]).await
    }
}

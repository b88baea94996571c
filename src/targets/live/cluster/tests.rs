//! Tests a panic during a run, which the tests of the program cannot bring about.
//! `.ci/checks/cluster.sh` starts the control plane for this.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use serde_json::Value;

use super::ClusterOptions;
use super::ownership::RUN_LABEL;
use crate::base::Seed;
use crate::k8s::kinds;
use crate::targets::Control;
use crate::targets::live::client::{Client, ClusterAccess};
use crate::targets::live::runtime::runtime;
use crate::targets::live::{ApiServerKind, Binaries, LiveOptions, run};
use crate::{Nodes, Pods, Runner, Scenario};

#[test]
#[ignore = "needs .ci/checks/cluster.sh"]
fn a_panic_leaves_no_fake_node() {
    let kubeconfig =
        Path::new(&std::env::var("SCHEDBENCH_CLUSTER_DIR").unwrap()).join("kubeconfig");
    let access = ClusterAccess {
        context: "test".to_owned(),
        kubeconfig: Some(kubeconfig),
    };
    let cluster = ClusterOptions {
        access: access.clone(),
        accepted_hazards: Vec::new(),
    };
    let options = LiveOptions::new(
        ApiServerKind::Cluster(cluster),
        Binaries {
            bin_dir: None,
            version: None,
        },
    );
    let scenario = Scenario::new("panic")
        .step(Nodes::new("fake", 2))
        .step(Pods::new("web", 2));
    let plan = Runner::new().plan(&scenario).unwrap();

    let control = Control::panicking_at_first_bind();
    let running = AssertUnwindSafe(|| run(&plan, Seed(1), &options, &control, None).map(drop));
    let panic = catch_unwind(running).unwrap_err();
    assert_eq!(panic.downcast_ref::<&str>(), Some(&"a bug"));

    runtime().unwrap().block_on(async {
        let client = Client::for_cluster(&access).await.unwrap();
        for kind in [&kinds::NODE, &kinds::POD] {
            let left: Vec<Value> = client.all(kind).list(RUN_LABEL).await.unwrap();
            assert_eq!(left, Vec::<Value>::new());
        }
    });
}

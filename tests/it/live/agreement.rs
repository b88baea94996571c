//! Every kind of step has the same outcome on the simulated core, the endpoint and a real API
//! server.

use serde_json::json;

use super::run_on;
use crate::support::{Workspace, scenario};

const EVERY_STEP: &str = r#"
name: every-step
extenders:
  - name: pool
    verbs: [filter, bind]
    nodeCacheCapable: true
    managedResources: [{name: example.com/seat, ignoredByScheduler: true, poolPerNode: 1}]
steps:
  - nodes: {name: worker, count: 4, capacity: {cpu: 4, memory: 8Gi}, zones: 2}
  - pods: {name: low, count: 8, requests: {cpu: 2}, priority: 1, gracePeriod: 1s}
  - pods: {name: high, count: 2, requests: {cpu: 2}, priority: 9, wait: bound}
  - delete: {pods: low}
  - pods: {name: gated, count: 3, gates: [example.com/hold]}
  - patch: {pods: gated, count: 2, merge: {spec: {schedulingGates: null}}}
  - pods: {name: picky, count: 2, nodeSelector: {disk: ssd}, wait: attempted}
  - patch: {nodes: worker, count: 1, merge: {metadata: {labels: {disk: ssd}}}}
  - pods:
      name: web
      count: 4
      namespace: shop
      deployments: 1
      gracePeriod: 0s
      spread: {by: zone, matchLabelKeys: [pod-template-hash]}
  - rollingUpdate: {pods: web}
  - pods: {name: seated, count: 4, requests: {example.com/seat: 1}, lifetime: 100ms, wait: bound}
  - create:
      - {kind: StorageClass, metadata: {name: made}, provisioner: example.com, volumeBindingMode: WaitForFirstConsumer}
      - kind: StorageClass
        metadata: {name: kept}
        provisioner: kubernetes.io/no-provisioner
        volumeBindingMode: WaitForFirstConsumer
      - kind: PersistentVolume
        metadata: {name: disk}
        spec: {storageClassName: kept, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /d}}
      - kind: PersistentVolumeClaim
        metadata: {name: made}
        spec: {storageClassName: made, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
      - kind: PersistentVolumeClaim
        metadata: {name: kept}
        spec: {storageClassName: kept, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  - pods:
      name: stateful
      count: 1
      wait: bound
      timeout: 60s
      template:
        kind: Pod
        spec:
          containers: [{name: main, image: pause}]
          volumes:
            - {name: a, persistentVolumeClaim: {claimName: made}}
            - {name: b, persistentVolumeClaim: {claimName: kept}}
  # A pod of the Deployment would be replaced if chance had put it on the node that goes.
  - delete: {pods: web}
  - delete: {nodes: worker, count: 1}
  - pods: {name: huge, count: 1, requests: {cpu: 99}}
"#;

fn agrees_with_the_simulation(target: &str) {
    let workspace = Workspace::new();
    workspace.write("s.yaml", scenario(EVERY_STEP));
    let (simulated, real) = (
        run_on(&workspace, "sim", &[], 0),
        run_on(&workspace, target, &[], 0),
    );
    assert_eq!(
        real["pods"],
        json!({"created": 29, "scheduled": 27, "unscheduled": 2, "deletedBeforeBind": 0})
    );
    assert_eq!(real["pods"], simulated["pods"]);
    let [real_causes, simulated_causes] = [&real, &simulated].map(|run| {
        let causes = run["pending"].as_array().unwrap().iter();
        causes
            .map(ToString::to_string)
            .collect::<std::collections::BTreeSet<_>>()
    });
    assert_eq!(real_causes, simulated_causes);
    // Binds overlap later cycles, so two pods can be offered one seat. The second bind then fails
    // and is tried again.
    let [calls, errors] =
        ["calls", "errors"].map(|count| real["extenders"][0]["bind"][count].as_u64().unwrap());
    assert_eq!(calls - errors, 4);
    assert!(
        real["work"]["victims"].as_u64() >= Some(2),
        "{}",
        real["work"]
    );
    assert_eq!(
        (&real["clock"], &real["target"]),
        (&json!("real"), &json!(target))
    );
}

#[test]
#[ignore = "needs kube-scheduler in $SCHEDBENCH_BIN_DIR"]
fn the_endpoint_agrees_with_the_simulation() {
    agrees_with_the_simulation("kube-scheduler");
}

#[test]
#[ignore = "needs kube-scheduler, kube-apiserver and etcd in $SCHEDBENCH_BIN_DIR"]
fn the_control_plane_agrees_with_the_simulation() {
    agrees_with_the_simulation("control-plane");
}

use super::*;

const SMALL: &str = "\
apiVersion: schedbench/v1
kind: Scheduler
name: mine
schedulerName: mine
command:
  arguments: ['--listen=${address}']
  ready: {path: /healthz}
";

fn parse(text: &str) -> Result<Description> {
    Description::parse(&Source::new("mine.yaml", text), PathBuf::new())
}

#[test]
fn the_built_in_descriptions_say_how_each_has_gangs() {
    let [stock, coscheduling, volcano] =
        BUILT_IN.map(|(name, _)| Description::named(name).unwrap());
    assert!(matches!(stock.gang_support(), GangSupport::OfRelease));
    assert!(matches!(coscheduling.gang_support(), GangSupport::Own));
    assert!(matches!(volcano.gang_support(), GangSupport::Own));
    assert_eq!(volcano.period, Span::SECOND);
    assert!(matches!(
        parse(SMALL).unwrap().gang_support(),
        GangSupport::None("mine")
    ));
}

#[test]
fn a_group_s_object_has_typed_values_and_no_empty_fields() {
    let grouping = Description::named("volcano").unwrap().grouping.unwrap();
    let object = grouping.object(PodGroup {
        name: "g",
        namespace: "team",
        size: 4,
        requests: json!({"cpu": "8"}),
        priority_class_name: Value::Null,
    });
    assert_eq!(
        object["metadata"],
        json!({"name": "g", "namespace": "team"})
    );
    assert_eq!(
        object["spec"],
        json!({"minMember": 4, "minResources": {"cpu": "8"}, "queue": "default"})
    );
    let member = grouping.membership("g", 4);
    assert_eq!(
        member["metadata"]["annotations"]["scheduling.k8s.io/group-name"],
        "g"
    );
    assert!(grouping.is_grouped(&member));
    assert!(!grouping.is_grouped(&json!({"metadata": {"annotations": {"other": "g"}}})));
}

#[test]
fn a_fault_names_its_place_and_its_fix() {
    for (from, to, expected) in [
        (
            "${address}",
            "${adress}",
            "mine.yaml:6:15: command.arguments[0]: there is no placeholder `adress`; did you mean `address`?",
        ),
        ("${address}", "${address", "close the placeholder"),
        ("${address}", "${period}", "give the scheduler a `period`"),
        (
            "${address}",
            ":80",
            "command.ready.path: tell the scheduler where to serve this",
        ),
        ("/healthz", "healthz", "write a path such as /metrics"),
        (
            "{path: /healthz}",
            "{}",
            "or a text that its log then `contains`",
        ),
        ("ready:", "redy:", "did you mean `ready`?"),
        ("name: mine", "name: ../mine", "name: use 1 to 63 letters"),
        (
            "name: mine",
            "name: etcd",
            "another program of a run has this name",
        ),
        ("schedulerName: mine\n", "", "add `schedulerName`"),
        (
            "schedbench/v1",
            "schedbench/v2",
            "reads a Scheduler of schedbench/v1 only",
        ),
        (
            "kind: Scheduler",
            "kind: KubeSchedulerConfiguration",
            "goes to --scheduler-config",
        ),
        (
            "command:",
            "kubeScheduler: {}\ncommand:",
            "give either `command`",
        ),
        (
            "command:",
            "install: [{kind: Queue}]\ncommand:",
            "install[0]: give the object an `apiVersion`",
        ),
        (
            "command:",
            "gangs: {object: {}, pod: {}}\ncommand:",
            "nothing says how many pods the gang has",
        ),
    ] {
        let error = parse(&SMALL.replace(from, to)).unwrap_err().to_string();
        assert!(error.contains(expected), "{to}: {error}");
    }
}

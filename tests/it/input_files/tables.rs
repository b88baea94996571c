//! Tables from spreadsheets.

use super::*;

fn semicolons(text: &str) -> String {
    text.replace(',', ";")
}

fn with_footer(text: &str, of_pods: &str, of_nodes: &str) -> String {
    format!("{text}{}\n", if text == PODS { of_pods } else { of_nodes })
}

#[test]
fn a_table_is_found_however_it_is_dressed() {
    type Dress = fn(&str) -> String;
    let above = "the rows above the header on line";
    let cases: [(Dress, &str); 16] = [
        (semicolons, ""),
        (|text| text.replace(',', "\t"), ""),
        (|text| format!("sep=;\r\n{}", semicolons(text)), ""),
        (|text| format!("\"sep=|\"\n{}", text.replace(',', "|")), ""),
        (
            |text| semicolons(text).replace(".5", ",5").replace(".25", ",250"),
            "",
        ),
        (|text| text.replace('\n', "\n,,\n\n"), ""),
        (
            |text| {
                text.replace("name", "NAME")
                    .replace("cpu,memory_mib", " CPU ,Memory MiB")
                    .replace("lab", "Lab")
            },
            "",
        ),
        (|text| format!("CPU use, by team,,\n,,\n{text}"), above),
        (
            |text| {
                format!(
                    "Exported on 1/2/2025, 10:00, by ops\nperiod;1/2025\n\n{}",
                    semicolons(text)
                )
            },
            above,
        ),
        (|text| format!("# jobs\n{text}"), above),
        (|text| format!("CPU\n{text}"), above),
        (
            |text| with_footer(text, "Total,,2750m,5120,", "Total,11500m,1"),
            "passed over as totals",
        ),
        (
            |text| with_footer(text, ",,2.75,5120,", ",11.5,49152"),
            "passed over as totals",
        ),
        (
            |text| with_footer(text, "Sum,,2.75,,\nMean,,1.4,,", "Sum,11.5,\nExported 2025"),
            "passed over as totals",
        ),
        (
            |text| {
                with_footer(
                    text,
                    ",,2.75,5120,\nJobs,2,,,",
                    "total,11.5,49152\nnodes,2,",
                )
            },
            "passed over as totals",
        ),
        (
            |text| with_footer(text, "Source: our cluster,,,,", "Source: our cluster,,"),
            "the remark at the end",
        ),
    ];
    let (expected, _) = outcome(&clean());
    let skipping = SCENARIO.replace("pods: pods.csv", "pods: pods.csv, totalRows: skip");
    for (dress, warning) in cases {
        let (figures, warnings) = outcome(
            clean()
                .write("s.yaml", &skipping)
                .write("pods.csv", dress(PODS))
                .write("nodes.csv", dress(NODES)),
        );
        assert_eq!(figures, expected, "{}", dress(PODS));
        assert!(
            warnings.contains(warning) && warnings.is_empty() == warning.is_empty(),
            "{warnings}"
        );
    }
}

#[test]
fn a_mapped_column_whose_cells_have_units_needs_none_from_its_name() {
    let workspace = clean();
    let mapping = "pods: pods.csv, columns: {requests: {memory: memory_mib}}";
    workspace.write("s.yaml", SCENARIO.replace("pods: pods.csv", mapping));
    let expected = outcome(workspace.write("pods.csv", "memory_mib\n512\n"));
    assert_eq!(
        outcome(workspace.write("pods.csv", "memory_mib\n512Mi\n")),
        expected
    );
    let mixed = workspace
        .write("pods.csv", "memory_mib\n512\n512Mi\n")
        .schedbench(&["validate", "s.yaml"]);
    assert!(
        mixed.stderr.contains("this column is in `Mi`"),
        "{}",
        mixed.stderr
    );
}

#[test]
fn a_mapped_column_is_found_below_a_title_in_any_letter_case() {
    let mapping = "pods: pods.csv, columns: {requests: {cpu: cores}}";
    let workspace = clean();
    workspace.write("s.yaml", SCENARIO.replace("pods: pods.csv", mapping));
    let expected = outcome(workspace.write("pods.csv", "cores\n2\n3\n")).0;
    assert_eq!(
        outcome(workspace.write("pods.csv", "Jobs\nCores\n2\n3\n")).0,
        expected
    );
}

#[test]
fn what_may_be_misread_is_warned_of() {
    for (pods, expected) in [
        ("cpu,cost/hour\n1,3\n", "`cost/hour` is read as a resource"),
        ("cpu,gpu_milli\n1,500\n", "passed over: gpu_milli"),
        ("cpu,priorty\n1,5\n", "priorty (did you mean `priority`?)"),
    ] {
        let (_, warnings) = outcome(clean().write("pods.csv", pods));
        assert!(warnings.contains(expected), "{warnings}");
    }
}

#[test]
fn a_customary_column_keeps_its_meaning_in_any_case_and_when_mapped() {
    let workspace = clean();
    let expected = outcome(workspace.write("pods.csv", "cpu,nvidia.com/gpu\n0.5,0\n1,1\n"));
    assert_eq!(
        outcome(workspace.write("pods.csv", "CPU,NVIDIA.COM/GPU\n0.5,0\n1,1\n")),
        expected
    );
    workspace.write(
        "s.yaml",
        SCENARIO.replace(
            "pods: pods.csv",
            "pods: pods.csv, columns: {requests: {cpu: cpu_milli}}",
        ),
    );
    assert_eq!(
        outcome(workspace.write("pods.csv", "cpu_milli,nvidia.com/GPU\n500,0\n1000,1\n")),
        expected
    );
}

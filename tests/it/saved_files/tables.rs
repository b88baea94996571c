//! Tables from spreadsheets.

use super::*;

fn semicolons(text: &str) -> String {
    text.replace(',', ";")
}

#[test]
fn a_table_is_found_however_it_is_dressed() {
    type Dress = fn(&str) -> String;
    let above = "the rows above the header on line";
    let cases: [(Dress, &str); 10] = [
        (semicolons, ""),
        (|text| text.replace(',', "\t"), ""),
        (|text| format!("sep=;\r\n{}", semicolons(text)), ""),
        (|text| format!("\"sep=|\"\n{}", text.replace(',', "|")), ""),
        (|text| semicolons(text).replace(".5", ",5").replace(".25", ",250"), ""),
        (|text| text.replace('\n', "\n,,\n\n"), ""),
        (|text| text.replace("name", "NAME").replace("cpu,memory_mib", " CPU ,Memory MiB").replace("lab", "Lab"), ""),
        (|text| format!("CPU use, by team,,\n,,\n{text}"), above),
        (|text| format!("Exported on 1/2/2025, 10:00, by ops\nperiod;1/2025\n\n{}", semicolons(text)), above),
        (|text| format!("# jobs\n{text}"), above),
    ];
    let (expected, _) = outcome(&clean());
    for (dress, warning) in cases {
        let (figures, warnings) = outcome(clean().write("pods.csv", dress(PODS)).write("nodes.csv", dress(NODES)));
        assert_eq!(figures, expected, "{}", dress(PODS));
        assert!(warnings.contains(warning) && warnings.is_empty() == warning.is_empty(), "{warnings}");
    }
}

#[test]
fn a_row_of_totals_is_no_node_but_a_node_may_be_named_total() {
    let (expected, _) = outcome(&clean());
    let (figures, warnings) = outcome(clean().write("nodes.csv", format!("{NODES}Total,11.5,49152\n")));
    assert_eq!((figures, warnings.as_str()), (expected.clone(), "nodes.csv:4: the row of totals was passed over"));
    let (figures, warnings) = outcome(clean().write("nodes.csv", format!("{NODES}total,4,16384\n")));
    assert!(figures != expected && warnings.is_empty(), "{warnings}");
}

#[test]
fn a_mapped_column_is_found_below_a_title_in_any_letter_case() {
    let mapping = "pods: pods.csv, columns: {requests: {cpu: cores}}";
    let workspace = clean();
    workspace.write("s.yaml", SCENARIO.replace("pods: pods.csv", mapping));
    let expected = outcome(workspace.write("pods.csv", "cores\n2\n3\n")).0;
    assert_eq!(outcome(workspace.write("pods.csv", "Jobs\nCores\n2\n3\n")).0, expected);
}

#[test]
fn what_may_be_misread_is_warned_of() {
    for (pods, expected) in [
        ("cpu;memory_mib\n1;1.024\n1;512\n", "memory_mib: `1.024` is read as a decimal fraction"),
        ("cpu,memroy,priorty\n1,1Gi,5\n", "memroy (did you mean `memory`?), priorty (did you mean `priority`?)"),
    ] {
        let (_, warnings) = outcome(clean().write("pods.csv", pods));
        assert!(warnings.contains(expected), "{warnings}");
    }
}

use super::{DeviceVariable, Selector};

/// Evaluates an expression in which `A` and `C` stand for the driver's attributes and capacity.
fn evaluate(short: &str) -> Result<bool, String> {
    let text = short
        .replace("A.", "device.attributes['gpu.example.com'].")
        .replace("C.", "device.capacity['gpu.example.com'].");
    let mut device = DeviceVariable::new("gpu.example.com", false);
    device.add_string("model", "H100");
    device.add_int("gpu.example.com/index", 3);
    device.add_bool("mig", true);
    device.add_version("driverVersion", "550.54.15+local".parse().unwrap());
    device.add_int("topology.example.com/numa", 1);
    device.add_capacity("memory", "80Gi".parse().unwrap());
    Selector::compile(&text)?.matches(device)
}

#[test]
fn selectors_read_a_device_as_kubernetes_does() {
    for expression in [
        "device.driver == 'gpu.example.com' && !device.allowMultipleAllocations",
        "A.mig",
        "A.model in ['L4', 'H100'] && A.index + 1 == 4 && A.index < 3.5",
        "device.attributes['topology.example.com'].numa == 1",
        "has(device.attributes.other) && !('other' in device.attributes)",
        "size(device.attributes) == 2 && size(device.attributes['other']) == 0",
        "!has(A.vendor) && A.?vendor.orValue('none') == 'none'",
        "A.vendor == 'x' || A.mig",
        "A.index != 'three' && !(A.index == 'three')",
        "C.memory == quantity('81920Mi') && C.memory.compareTo(quantity('80G')) == 1",
        "sign(C.memory.sub(quantity('81Gi'))) == -1 && sign(quantity('-1')) == -1",
        "C.memory.add(1).asInteger() == 85899345921 && !quantity('1m').isInteger()",
        "isQuantity('1Ki') && !isQuantity('1K') && quantity('1500m').asApproximateFloat() == 1.5",
        "A.driverVersion == semver('550.54.15') && A.driverVersion.minor() == 54",
        "A.driverVersion.isGreaterThan(semver('550.54.15-rc.1'))",
        "semver('v01.2', true) == semver('1.2.0') && !isSemver('1.2') && isSemver('1', true)",
        "cel.bind(m, A.model.lowerAscii(), m.startsWith('h') && m.matches('^h[0-9]+$'))",
        "device.attributes.exists(domain, 'numa' in device.attributes[domain])",
        "device.capacity.all(domain, all, all.size() == 1)",
        "sets.contains(['H100', 'L4'], [A.model]) && [1, 2].map(n, n * 2) == [2, 4]",
        "A.model.split('1')[0] == 'H' && type(A.index) == int && optional.of(1).hasValue()",
        "{'H100': 8}[A.model] == 8 && cidr('10.0.0.0/8').containsIP(ip('10.1.1.1'))",
    ] {
        assert_eq!(evaluate(expression), Ok(true), "{expression}");
    }
}

#[test]
fn errors_at_run_time_have_upstream_s_words() {
    for (expression, expected) in [
        ("A.vendor == 'x'", "no such key: vendor"),
        ("A.index > '1'", "no such overload"),
        ("A.driverVersion == '550.54.15'", "no such overload"),
        ("A.index / 0 == 1", "division by zero"),
        (
            "quantity('1m').asInteger() > 0",
            "cannot convert value to integer",
        ),
        (
            "A.model.isGreaterThan(semver('1.0.0'))",
            "no such overload: isGreaterThan(string, kubernetes.Semver)",
        ),
        (
            "A.index",
            "CEL result of type int could not be converted to bool: unsupported type conversion \
             from 'int' to bool",
        ),
    ] {
        assert_eq!(evaluate(expression), Err(expected.to_owned()));
    }
}

#[test]
fn what_an_api_server_refuses_does_not_compile() {
    let ten = "[0, 1, 2, 3, 4, 5, 6, 7, 8, 9].all(n, ";
    let doubling = "cel.bind(s, s + s + s + s + s + s + s + s, ";
    for (expression, expected) in [
        ("device.driver ==", "not valid CEL"),
        ("", "not valid CEL"),
        ("device.driver", "type string"),
        ("device.model == 'x'", "no field `model`"),
        ("model == 'x'", "`model` is not defined"),
        ("device.driver == 1", "`==` does not apply to (string, int)"),
        ("device.capacity.a.b > quantity('1')", "compare a quantity"),
        ("device.driver.isLessThan(1)", "`isLessThan` does not apply"),
        ("device.driver in ['a', 1]", "use one type"),
        ("[2, 1].sort() == [1, 2]", "no CEL function `sort`"),
        ("url('https://a').getHost() == 'a'", "no CEL function `url`"),
        ("device.driver.matches('(')", "not a regular expression"),
        (
            &format!("{}true{}", ten.repeat(7), ")".repeat(7)),
            "may cost",
        ),
        (
            &format!(
                "cel.bind(s, 'text', {}s != ''{}",
                doubling.repeat(9),
                ")".repeat(10)
            ),
            "may cost",
        ),
        (&format!("'{}' != ''", "x".repeat(11_000)), "10 KiB"),
        (
            &format!("{}true{}", "(".repeat(4000), ")".repeat(4000)),
            "not valid CEL",
        ),
        (&format!("1{} > 0", "+1".repeat(4000)), "not valid CEL"),
    ] {
        let error = Selector::compile(expression).unwrap_err();
        assert!(error.contains(expected), "{expression}: {error}");
    }
}

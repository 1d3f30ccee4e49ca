//! Data flows one way through the modules, as `docs/architecture.md` says.

use super::*;

const ORDER: [&str; 14] = [
    "units", "protocol", "query", "model", "sqlite", "import", "analysis", "store", "api", "timeline",
    "export", "engine", "cli", "python",
];

fn may_use(module: &str, used: &str) -> bool {
    let rank = |name: &str| ORDER.iter().position(|known| *known == name);
    match (module, used) {
        _ if module == used => true,
        ("ui", _) => ["units", "protocol"].contains(&used),
        ("simulator", _) => used == "units",
        ("cli" | "worker", "simulator") => true,
        ("worker", _) => rank(used).is_some_and(|used| Some(used) < rank("cli")),
        ("analysis" | "timeline", "import" | "sqlite") => false,
        _ => rank(used).is_some() && rank(used) < rank(module),
    }
}

fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let code = entries.filter(|path| path.file_stem().unwrap() != "tests");
    code.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

/// What follows `prefix` in the code of `file`, tests and comments apart. A list in braces gives each of its names.
fn names_after(prefix: &str, file: &Path) -> Vec<String> {
    let text = std::fs::read_to_string(file).unwrap();
    let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
    let code: String = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
    let first_word = |path: &str| {
        path.trim()
            .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .next()
            .unwrap()
            .to_owned()
    };
    let names = code.split(prefix).skip(1).flat_map(|path| match path.strip_prefix('{') {
        Some(list) => list.split('}').next().unwrap().split(',').map(first_word).collect(),
        None => vec![first_word(path)],
    });
    names.collect()
}

#[test]
fn a_module_uses_only_those_before_it() {
    let mut uses = 0;
    for module in ORDER.into_iter().chain(["ui", "worker", "simulator"]) {
        for file in sources(&root().join("src").join(module)) {
            for used in names_after("crate::", &file) {
                assert!(may_use(module, &used), "{} uses `{used}`", file.display());
                uses += 1;
            }
        }
    }
    assert!(uses > 100);
}

/// A module of `analysis` uses only those before it, so there are no cycles. Each line is a tier.
const ANALYSES: &str = "
    statistics intervals pattern
    names classes links operators autograd work relink align layer_frames loops repair
    steps step_spans window
    dependencies path step_times training what_if
    layers gpu host health verdict roofline scenario ranks compare latency memory summary
    findings review";

#[test]
fn an_analysis_uses_only_those_before_it() {
    let order: Vec<&str> = ANALYSES.split_whitespace().collect();
    let position = |name: &str| order.iter().position(|known| *known == name);
    let folder = root().join("src/analysis");
    let mut faults = Vec::new();
    for file in sources(&folder) {
        let relative = file.strip_prefix(&folder).unwrap().with_extension("");
        let module = relative.iter().next().unwrap().to_str().unwrap();
        if ["mod", "run"].contains(&module) {
            continue;
        }
        let own = position(module).unwrap_or_else(|| panic!("`{module}` is in no tier"));
        let mut used = names_after("analysis::", &file);
        if relative == Path::new(module) || relative == Path::new(module).join("mod") {
            used.extend(names_after("super::", &file));
        }
        let later = used.iter().filter(|used| position(used) > Some(own));
        faults.extend(later.map(|used| format!("{} uses `{used}`", relative.display())));
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

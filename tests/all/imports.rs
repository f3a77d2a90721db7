//! Modules import in one direction, by the table in docs/architecture.md.

use std::collections::{BTreeMap, BTreeSet};

use regex::Regex;

fn rows() -> BTreeMap<String, u8> {
    let (row, name) = (Regex::new(r"(?m)^\| (\d+) \| ([^|]*)").unwrap(), Regex::new(r"\w+").unwrap());
    let table = row.captures_iter(include_str!("../../docs/architecture.md")).map(|row| row.extract().1);
    let names = |[row, names]: [&'static str; 2]| {
        name.find_iter(names).map(move |name| (name.as_str().to_owned(), row.parse().unwrap()))
    };
    table.flat_map(names).collect()
}

/// Each top-level module, and the others that it names outside comments.
fn imports() -> BTreeMap<String, BTreeSet<String>> {
    let (comment, path) = (Regex::new(r"//[/!].*").unwrap(), Regex::new(r"crate::(?:(\w+)|\{([^}]*))").unwrap());
    let mut imports = BTreeMap::<_, BTreeSet<_>>::new();
    for file in crate::files_under("src").iter().filter(|file| file.extension().is_some_and(|end| end == "rs")) {
        let top = file.strip_prefix(env!("CARGO_MANIFEST_DIR")).unwrap().iter().nth(1).unwrap();
        let (module, text) = (top.to_str().unwrap().replace(".rs", ""), std::fs::read_to_string(file).unwrap());
        let code = comment.replace_all(&text, "");
        let named = path.captures_iter(&code).flat_map(|found| found.extract::<1>().1[0].split(','));
        let others = named.filter_map(|name| name.trim().split("::").next()).filter(|name| *name != module);
        imports.entry(module.clone()).or_default().extend(others.map(str::to_owned));
    }
    imports.retain(|module, _| module != "lib" && module != "main");
    imports
}

#[test]
fn a_module_imports_only_from_rows_above_its_own() {
    let (rows, imports) = (rows(), imports());
    assert!(rows.keys().eq(imports.keys()), "the table names every module");
    assert!(imports["engine"].contains("count"), "imports are found");
    let pairs = imports.iter().flat_map(|(module, others)| others.iter().map(move |other| (module, other)));
    let wrong: Vec<_> = pairs.filter(|(module, other)| rows[*other] >= rows[*module]).collect();
    assert!(wrong.is_empty(), "{wrong:?}");
}

//! Judges, from the files that a side has used, whether it ran its own code. Each fault continues a sentence that names the side.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::code::{Code, is_dependency, is_shared_library};
use super::inventory::{Digest, walk};
use super::observer::Observation;
use super::paths::installed_programs;
use super::tree::Tree;

const BUILD_IT: &str = "Give a --build that makes the program, and name it by a relative path";
pub const IF_SHARED: &str = "If the program is meant to be the same on both sides, add --shared-program";

/// What one side's commands have used.
#[derive(Clone, Default)]
pub struct Footprint {
    /// What they opened in its tree, from the root.
    pub own: BTreeSet<PathBuf>,
    /// The full paths of what they read in the checkout, in the other side's tree, or among the namesakes.
    pub foreign: BTreeSet<PathBuf>,
}

impl Footprint {
    pub fn add(&mut self, other: &Self) {
        self.own.extend(other.own.iter().cloned());
        self.foreign.extend(other.foreign.iter().cloned());
    }
}

/// A program in a tree, and the one of the same name that `PATH` leads to.
pub struct Namesake {
    own: PathBuf,
    pub installed: PathBuf,
}

/// One side, beside the other.
pub struct Audit<'a> {
    pub tree: &'a Tree,
    pub other: &'a Tree,
    /// The files in which the two differed before they were built.
    pub changes: &'a BTreeSet<PathBuf>,
    pub footprint: &'a Footprint,
}

/// The programs that differ between the two trees, and of which one is installed too.
pub fn namesakes(tree: &Tree, other: &Tree) -> Vec<Namesake> {
    let installed: HashMap<_, _> = installed_programs().map(|program| (program.file_name(), program.path())).collect();
    let namesake = |file: walkdir::DirEntry| {
        let installed = installed.get(file.file_name())?.canonicalize().ok()?;
        let own = file.path().strip_prefix(&tree.root).ok()?.to_owned();
        let is_program = Code::of(file.path()).is_some() && !is_dependency(&tree.root, file.path());
        let is_elsewhere = [tree, other].iter().all(|tree| !installed.starts_with(&tree.root));
        (is_program && is_elsewhere && differs(&own, tree, other)).then_some(Namesake { own, installed })
    };
    walk(&tree.root, &[]).filter_map(namesake).collect()
}

fn differs(path: &Path, tree: &Tree, other: &Tree) -> bool {
    Digest::of(&tree.root.join(path)) != Digest::of(&other.root.join(path))
}

/// Fails if the build compiled the checkout's sources in place of the tree's.
///
/// A build is long and is not repeated, and an editor may read the checkout meanwhile. So it counts only if the build
/// has opened none of the tree's sources in that language.
pub fn check_build(tree: &Tree, seen: &Observation) -> Result<(), String> {
    let is_substitute = |file: &&PathBuf| {
        let used_own = seen.opened.iter().flatten().any(|own| own.extension() == file.extension());
        let own = tree.counterpart(file).and_then(|own| Digest::of(&own));
        let differs_from_own = || own.is_some() && own != Digest::of(file);
        !used_own && Code::of(file) == Some(Code::Compiled) && differs_from_own()
    };
    match seen.foreign.iter().find(is_substitute) {
        Some(file) => Err(format!("it compiled {}, and not its own file: use a relative path", file.display())),
        None => Ok(()),
    }
}

impl Audit<'_> {
    /// What a file is on either side. The path is from the root.
    pub(super) fn kind_of(&self, path: &Path) -> Option<Code> {
        Code::of(&self.tree.root.join(path)).or_else(|| Code::of(&self.other.root.join(path)))
    }

    /// Fails if it read another's file in place of its own.
    pub fn check_foreign_files(&self, namesakes: &[Namesake]) -> Result<(), String> {
        for file in &self.footprint.foreign {
            let in_other = file.strip_prefix(&self.other.root).ok().map(|path| self.tree.root.join(path));
            let Some(own) = in_other.or_else(|| self.tree.counterpart(file)) else { continue };
            if self.tree.is_included(&own) {
                continue;
            }
            let path = file.display();
            let is_code = Code::of(file).is_some();
            if own.is_file() && (is_code || Digest::of(&own) != Digest::of(file)) {
                return Err(format!(
                    "reads {path}, and not its own copy: make whatever names that file use a relative path"
                ));
            } else if !own.exists() && is_code {
                return Err(format!(
                    "runs {path}, which is not its own: make it with --build and name it by a relative path, or, if both \
                     sides are to share it, add --include for it"
                ));
            }
        }
        self.check_namesakes(namesakes)
    }

    /// Fails if it ran an installed program in place of its own of that name.
    fn check_namesakes(&self, namesakes: &[Namesake]) -> Result<(), String> {
        // A project may well have a tool that its benchmark also takes from the system, beside the one that it measures.
        if self.own_code().any(|(path, code)| code == Code::Native && differs(path, self.tree, self.other)) {
            return Ok(());
        }
        let is_substitute = |namesake: &&Namesake| {
            self.footprint.foreign.contains(&namesake.installed) && !self.footprint.own.contains(&namesake.own)
        };
        match namesakes.iter().find(is_substitute) {
            Some(Namesake { own, installed }) => Err(format!(
                "runs {}, and not its own {}: name it by a relative path",
                installed.display(),
                own.display()
            )),
            None => Ok(()),
        }
    }

    /// Fails if the sides differ in code, and it ran none of its tree's.
    pub fn check_any_own_code(&self) -> Result<(), String> {
        if self.own_code().next().is_none()
            && let Some(changed) = self.changes.iter().find(|path| self.kind_of(path).is_some())
        {
            return Err(format!(
                "runs no code of its own tree, so the change to {} is not measured. {BUILD_IT}. {IF_SHARED}",
                changed.display()
            ));
        }
        Ok(())
    }

    /// Fails if none of the code that it ran could have the changes in which the sides differ.
    pub fn check_changed_code(&self, has_build: bool) -> Result<(), String> {
        if let Some(changed) = self.first_change_in(Code::Interpreted)
            && self.runs_only_shell_drivers()
        {
            return Err(format!(
                "runs only shell scripts of its tree, so the change to {} is not measured. If they call a server, start \
                 it with --setup. {IF_SHARED}",
                changed.display()
            ));
        }
        if let Some(changed) = self.first_change_in(Code::Compiled)
            && !self.may_run_compiled_change(has_build)
        {
            return Err(format!(
                "runs nothing that is compiled from its tree, so the change to {} is not measured. {BUILD_IT}. {IF_SHARED}",
                changed.display()
            ));
        }
        Ok(())
    }

    fn first_change_in(&self, code: Code) -> Option<&PathBuf> {
        self.changes.iter().find(|path| self.kind_of(path) == Some(code))
    }

    /// How many of the tree's files held such code before it was built.
    fn count(&self, code: Code) -> usize {
        self.tree.inventory.paths().filter(|path| self.kind_of(path) == Some(code)).count()
    }

    /// Whether it ran only shell scripts that both sides have, in a project that is not mostly such scripts.
    fn runs_only_shell_drivers(&self) -> bool {
        let is_unchanged = |path: &PathBuf| self.tree.inventory.get(path).is_some() && !self.changes.contains(path);
        let are_all_unchanged_shell = self.own_code().all(|(path, code)| code == Code::Shell && is_unchanged(path));
        are_all_unchanged_shell && self.count(Code::Interpreted) >= self.count(Code::Shell)
    }

    fn may_run_compiled_change(&self, has_build: bool) -> bool {
        // Where most of the code is compiled, a script is only a driver.
        let scripts_are_drivers = self.count(Code::Compiled) > self.count(Code::Interpreted);
        self.own_code().any(|(path, code)| {
            let is_made = self.tree.inventory.get(path).is_none() && !path.iter().any(|part| part == "__pycache__");
            let may_differ = is_made || self.changes.contains(path);
            match code {
                Code::Compiled => true,
                Code::Native => may_differ || has_build,
                Code::Interpreted => may_differ || !scripts_are_drivers,
                Code::Shell => is_made,
            }
        })
    }

    /// Fails if it ran a package without the compiled module that the checkout has. Many fall back to slower code in silence.
    pub fn check_modules(&self) -> Result<(), String> {
        let Some(home) = self.tree.homes.first().filter(|home| home.counterpart == self.tree.root) else {
            return Ok(());
        };
        let scripts = self.own_code().filter(|(_, code)| *code == Code::Interpreted).map(|(path, _)| path);
        let scripts = scripts.filter(|path| !is_dependency(&self.tree.root, &self.tree.root.join(path)));
        for folder in scripts.filter_map(|path| path.parent()).collect::<BTreeSet<_>>() {
            let built = [self.tree, self.other].map(|tree| modules_in(&tree.root.join(folder)));
            for (name, file) in modules_in(&home.path.join(folder)) {
                if built.iter().all(|modules| !modules.contains_key(&name)) {
                    return Err(format!(
                        "lacks the module {}: give a --build that makes it in the tree",
                        file.display()
                    ));
                }
            }
        }
        Ok(())
    }

    /// The code that it opened in its tree, without that which both sides were given.
    fn own_code(&self) -> impl Iterator<Item = (&PathBuf, Code)> {
        self.footprint.own.iter().filter_map(|path| {
            let file = self.tree.root.join(path);
            Code::of(&file).filter(|_| !self.tree.is_as_included(&file)).map(|code| (path, code))
        })
    }
}

/// Fails if the sides differ, and neither has used anything in its tree. The error is a whole sentence.
pub fn check_any_use(footprints: &[Footprint; 2]) -> Result<(), String> {
    if footprints.iter().any(|footprint| !footprint.own.is_empty()) {
        return Ok(());
    }
    Err("neither side uses any file of its tree, so both run the same program: name the tree's own by a relative path"
        .to_owned())
}

/// The compiled modules of an interpreter in a folder, by their names without the interpreter's version.
fn modules_in(folder: &Path) -> HashMap<String, PathBuf> {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path());
    let module = |file: PathBuf| {
        let name = file.file_prefix()?.to_str()?.to_owned();
        (is_shared_library(&file) && !name.starts_with("lib")).then_some((name, file))
    };
    files.filter_map(module).collect()
}

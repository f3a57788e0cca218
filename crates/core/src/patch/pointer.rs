//! A JSON Pointer. Text from a pod gets into one only by [`Pointer::key`], as a single step.

use json_patch::jsonptr::Token;

/// As in `/spec/containers/0/lifecycle/preStop/exec/command/0`, where a hook's two fields count as one.
const MOST_STEPS: usize = 6;

#[derive(Clone, Copy)]
enum Step<'a> {
    Field(&'static str),
    Index(usize),
    Key(&'a str),
}

/// It holds no text of its own, as a patch makes many.
#[derive(Default, Clone, Copy)]
pub struct Pointer<'a> {
    steps: [Option<Step<'a>>; MOST_STEPS],
    len: usize,
}

impl<'a> Pointer<'a> {
    /// `path` may hold several fields, with slashes between them.
    pub fn field(self, path: &'static str) -> Self {
        self.then(Step::Field(path))
    }

    pub fn index(self, index: usize) -> Self {
        self.then(Step::Index(index))
    }

    pub fn key(self, key: &'a str) -> Self {
        self.then(Step::Key(key))
    }

    fn then(mut self, step: Step<'a>) -> Self {
        self.steps[self.len] = Some(step);
        self.len += 1;
        self
    }

    /// As a JSON string.
    pub fn write(&self, json: &mut Vec<u8>) -> serde_json::Result<()> {
        json.push(b'"');
        for step in self.steps.iter().flatten() {
            json.push(b'/');
            match step {
                Step::Field(path) => json.extend_from_slice(path.as_bytes()),
                Step::Index(index) => serde_json::to_writer(&mut *json, index)?,
                Step::Key(key) => {
                    let quoted = serde_json::to_vec(Token::new(*key).encoded())?;
                    json.extend_from_slice(&quoted[1..quoted.len() - 1]);
                }
            }
        }
        json.push(b'"');
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::Pointer;

    #[test]
    fn a_key_stays_one_step_of_one_string() {
        let mut json = Vec::new();
        Pointer::default()
            .field("a/b")
            .index(10)
            .key("x/~\",\"y\\")
            .write(&mut json)
            .unwrap();
        assert_eq!(
            serde_json::from_slice::<String>(&json).unwrap(),
            "/a/b/10/x~1~0\",\"y\\"
        );
    }
}

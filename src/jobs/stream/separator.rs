//! What stands between the columns of rows that are no JSON.

/// In the order of preference. A space stands for any run of white space.
const SEPARATORS: [u8; 5] = *b"\t;|, ";

#[derive(Clone, Copy, PartialEq)]
pub struct Separator(u8);

impl Separator {
    /// A tab if all these rows have one. Otherwise the one that cuts each into the same, and the most, columns.
    pub fn of(rows: &[String]) -> Self {
        let widths = |separator: Self| rows.iter().map(move |row| separator.cells(row).len());
        let in_all = SEPARATORS.map(Self).into_iter().filter(|&separator| widths(separator).all(|width| width > 1));
        let merit = |&separator: &Self| {
            let is_even = widths(separator).min() == widths(separator).max();
            (separator == Self(b'\t'), widths(separator).next().filter(|_| is_even))
        };
        in_all.rev().max_by_key(merit).unwrap_or(Self(b'\t'))
    }

    pub fn cells(self, line: &str) -> Vec<String> {
        match self.0 {
            b'\t' => line.split('\t').map(str::to_owned).collect(),
            b' ' => line.split_whitespace().map(str::to_owned).collect(),
            delimiter => {
                let mut builder = csv::ReaderBuilder::new();
                builder.has_headers(false).delimiter(delimiter).buffer_capacity(line.len() + 1);
                let records = builder.from_reader(line.as_bytes()).into_records().flatten();
                records.flat_map(|record| record.iter().map(str::to_owned).collect::<Vec<_>>()).collect()
            }
        }
    }
}

#[test]
fn the_separator_is_the_one_that_makes_a_table() {
    for (rows, expected) in [
        (&["ana;1,5", "bo;2,5"][..], b';'),
        (&["12:00:01 ana 1,250"], b' '),
        (&["2024-01-01 10:00:00,5"], b','),
        (&["New York City,5", "San Jose,6"], b','),
        (&["1,a,b\tc"], b'\t'),
        (&["a|b"], b'|'),
    ] {
        let rows: Vec<_> = rows.iter().map(|&row| row.to_owned()).collect();
        assert_eq!(Separator::of(&rows).0, expected, "{rows:?}");
    }
}

//! The records that a rule selects, before any word is found in them.

use super::extractor::blocks_of;
use super::fields::Fields;
use super::filters::Filters;
use super::record::Block;
use super::selector::Selector;
use crate::input::{Admitted, CountedAt};
use crate::support::error::Result;
use crate::support::simd::set_bits;

/// One text in one group. A record whose fields hold lists gives several.
pub struct Selected {
    pub at: CountedAt,
    pub text: String,
    /// It is given if the rule has a `--count-field`.
    pub weight: Option<u64>,
    pub group: Option<String>,
}

impl Selector {
    /// The rule must be the only one, so that it counts the input's own text.
    pub fn select(&self, fields: &Fields, &Admitted { origin, records, .. }: &Admitted<'_>) -> Result<Vec<Selected>> {
        let mut filters = Filters::new(fields.wanted.len());
        let filter = self.filter.as_ref().map(|(condition, _)| filters.add(condition));
        fields.check(origin, records)?;
        filters.start_chunk(&records.notations);
        let mut selected = Vec::new();
        for &(at, ref members) in &records.groups {
            for members in blocks_of(members.clone()) {
                let block = Block { records, members, at, origin, fields };
                let passing = filter.as_ref().map_or(block.all(), |filter| filters.passing(filter, &block));
                let with_misfits = filters.with_new_misfits();
                set_bits(with_misfits).for_each(|place| filters.report_misfits(&block, place));
                if let Some((_, index)) = self.filter {
                    fields.note_passed(index, passing.count_ones().into());
                }
                for record in set_bits(passing).map(|place| block.record(place)) {
                    let weight = self.count.map(|field| record.weight(field));
                    let groups = (!self.group.is_empty()).then(|| record.groups(&self.group));
                    record.for_each_item(record.row.text(), |text| {
                        let text = String::from_utf8_lossy(text);
                        let in_group = |group| Selected { at, text: text.clone().into_owned(), weight, group };
                        match &groups {
                            Some(groups) => selected.extend(groups.iter().cloned().map(Some).map(in_group)),
                            None => selected.push(in_group(None)),
                        }
                    });
                }
                filters.end_block();
            }
        }
        Ok(selected)
    }
}

# shellcheck shell=bash
# The same tweets in each format and by each way in. The arguments are flags of `generate`.

tweets=$(sized 4000000 2000)
threshold=$(sized 1000 20)
ln -s "$ROOT/target/peers" "$ROOT"/scripts/peers/{convert,duckdb_job}.py .
wordstorm generate --tweets "$tweets" --rate 1M "$@" >"$tweets.tsv"
peers/bin/python convert.py "$tweets".{tsv,csv,jsonl}
gzip -1k "$tweets.tsv"
sync

query=(--tokenizer classic --threshold "$threshold" --emit ticks --output tsv)
wordstorm watch "$tweets.tsv" "${query[@]}" --algo panes --isa portable | sort >right
[ -s right ]
# Each run's rows are checked before the next run, outside the timing.
check='if [ -e rows ]; then sort rows | cmp - right && rm rows; fi'

watch="wordstorm watch ${query[*]} --alerts rows"
commands=(
  "$watch {tweets}."{tsv,csv,jsonl,tsv.gz}
  "$watch {tweets}.tsv --isa portable"
  "cat {tweets}.tsv | $watch"
  "peers/bin/python duckdb_job.py {tweets}."{csv,jsonl}" $threshold 60 rows"
  'gzip -t {tweets}.tsv.gz'
)
wordstorm bench "${commands[@]}" --shell --param "tweets=$tweets" --prepare "$check" \
  --repetitions "$(sized 6 1)" --warmup 0 --json "$OUT/formats.json"
sh -c "$check"

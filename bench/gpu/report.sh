# shellcheck shell=bash disable=SC2154
# What `run` leaves in $out, made from its $parts, their $verdict, and the files in $logs.

# end_of LOG: short enough that the timings after it stay in view.
end_of() { tail -n 25 "$1" | cut -c 1-200; }

# Each race's headings, our time and its ratio to the best rival, and any rival that disagrees.
timings() {
  local part
  for part in training spgemm cg race factorizations decompositions attention pytorch; do
    [[ -f $logs/$part.log ]] || continue
    echo "-- $part"
    grep -vE '^$|bytes spilled$| ms .*; results agree' "$logs/$part.log" | head -n 80 | cut -c 1-200
  done
}

summary() {
  local part
  for part in "${parts[@]}"; do
    [[ -f $logs/$part.log ]] || continue
    # The first part says what the machine has.
    [[ ${verdict[$part]} == passed* && $part != start ]] && continue
    echo "==> the end of $part.log"
    end_of "$logs/$part.log"
  done
  echo "==> parts"
  for part in "${parts[@]}"; do echo "$part: ${verdict[$part]:-not run}"; done
  echo "==> timings"
  timings
}

# archive FILE: a sanitizer can write without end, so a long log loses its middle.
archive() {
  local log copies=$scratch/archived/logs kept=131072
  mkdir -p "$copies"
  for log in "$logs"/*; do
    [[ -f $log ]] || continue
    if (($(stat -c %s "$log") <= 2 * kept)); then
      cat "$log"
    else
      head -c $kept "$log" && printf '\n[...]\n' && tail -c $kept "$log"
    fi >"$copies/${log##*/}"
  done
  tar -C "$copies/.." -czf "$1" logs
}

# Each file is replaced in one step, so it is whole whenever the run ends.
publish() {
  summary >"$out/partial"
  mv "$out/partial" "$out/summary.txt"
  archive "$out/partial" && mv "$out/partial" "$out/logs.tar.gz"
}

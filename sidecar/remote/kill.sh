# Ends the processes $doomed, each given as PID:START so that a pid used again is spared, and their descendants.
survivors() {
  grep '' /dev/null [0-9]*/stat | awk -v doomed="$doomed" "$family"'
    END {
      n = split(doomed, list, " ")
      for (i = 1; i <= n; i++) { split(list[i], id, ":"); if (start[id[1]] "" == id[2] "") pids = pids " " id[1] }
      descend(pids, found)
      for (pid in found) if (state[pid] != "Z" && pid + 0 > 1) print pid ":" start[pid]
    }' | tr '\n' ' '
}

end() {
  cd /proc && command -v awk >/dev/null || return 0
  doomed=$(survivors)
  for signal in TERM KILL; do
    [ -n "$doomed" ] || break
    for id in $doomed; do kill -s "$signal" "${id%:*}"; done
    nap
    doomed=$(survivors)
  done
  printf '\n@survivors %s\n' "$doomed"
}

end </dev/null 2>/dev/null

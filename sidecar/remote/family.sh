# The start of every script: the shell's surroundings, and awk code that reads "PID/stat:..." lines.
LC_ALL=C PATH=/usr/bin:/bin:/usr/sbin:/sbin:$PATH
export LC_ALL PATH
family='
  /^[0-9]+\/stat:.*\) / {
    pid = $0; sub(/\/.*/, "", pid)
    server[pid] = $0 ~ /^[^(]*\((sshd|dropbear)/
    sub(/.*\) /, "")
    state[pid] = $1; parent[pid] = $2; start[pid] = $20; kernel[pid] = int($7 / 2097152) % 2
    children[$2] = children[$2] " " pid
  }
  function descend(pids, found,   queue, count, more, n, i, j) {
    count = split(pids, queue, " ")
    for (i = 1; i <= count; i++) if (queue[i] in parent && !(queue[i] in found)) {
      found[queue[i]] = 1
      n = split(children[queue[i]], more, " ")
      for (j = 1; j <= n; j++) queue[++count] = more[j]
    }
  }'
nap() { sleep 0.5 || sleep 1; }

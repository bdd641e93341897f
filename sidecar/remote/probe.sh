# Prints what /proc shows of every process, twice. It writes nothing and reads no command line.
# It is one function, so that the shell has read all of it before any command could.
probe() {
  LC_ALL=C PATH=$PATH:/usr/bin:/bin
  export LC_ALL PATH
  echo "@probe $$"
  [ -r /proc/self/stat ] || return 0
  look
  sleep 1
  look
  echo "@end"
}
look() {
  echo "@look $(cat /proc/uptime)"
  echo "@stat"
  cat /proc/[0-9]*/stat
  echo "@wchan"
  grep '' /dev/null /proc/[0-9]*/wchan
  echo "@files"
  # Of a process's sockets, which may be thousands, one is enough.
  ls -ln /proc/[0-9]*/fd/ | awk '/^\/proc/ { s = 0; print } / -> (pipe:|\/dev\/(pts|tty|ptmx|console))/ { print } / -> socket:/ && $(NF-2) > 2 && !s++ { print }'
  echo "@locks"
  cat /proc/locks
  for pid in $(awk '$2 == "->" && $6 > 0 { print $6 }' /proc/locks); do
    echo "@files"
    echo "/proc/$pid/fd/:"
    ls -ln "/proc/$pid/fd/" | grep ' -> /'
    echo "@inodes"
    grep '^ino:' /dev/null "/proc/$pid/fdinfo/"*
  done
}
probe </dev/null 2>/dev/null

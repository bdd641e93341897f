# Prints what /proc shows of the commands on this connection, of the processes $roots or of the async $job, and of whatever
# may be in their way. $age is the oldest command's, in seconds. It writes nothing, touches no file that a
# command has open, and prints no argument, variable or memory: those are only compared, here.
probe() {
  printf '\n@probe %s %s\n' $$ "$(uname -m)"
  if cd /proc && [ -r self/stat ]; then
    [ -z "$job" ] || find_job
    sample
    nap
    sample
    descriptors
    terminals
    mounts
    locks
    sessions
    strangers
    [ -z "$job" ] || tell_job
    if [ "$(id -u)" = 0 ] && readlink "$server/fd/0" >/dev/null && readlink 1/fd/0 >/dev/null; then
      echo @root
    elif [ "$(id -u)" != 0 ] && grep -q ' /proc .*hidepid=[^0o]' self/mountinfo; then
      echo @partial
    fi
  fi
  echo @end
}

# find_job takes an async job's wrappers for the roots. A job records its result before they end, so that is read last.
find_job() {
  pythons=$(grep -lE '^[0-9]+ \((python|platform-python|async_wrapper).*\) [RS] ' /dev/null [0-9]*/stat | awk '{ sub(/stat$/, "cmdline"); print }')
  roots=0$(grep -lF -e "${job%.*}" /dev/null $(grep -lF async_wrapper /dev/null $pythons) | awk '{ printf " %d", $0 }')
}

tell_job() {
  echo "@job $roots"
  head -c 200 "$HOME/.ansible_async/$job" | grep -qE '^[{]"started": (1|true), "finished": (0|false), ' && echo @unfinished
}

# choose sets own (the commands' processes), near (others as young), lockers, and server (their sshd).
choose() {
  chosen=$(grep '' locks [0-9]*/stat | awk -v probe=$$ -v roots="$roots" -v age="$age" "$family"'
  /^locks:/ && $2 == "->" { lockers = " " holder lockers }
  /^locks:/ && $2 != "->" { holder = $5; lockers = lockers " " holder }
  END {
    top = probe
    if (roots == "") {
      while (parent[top] in parent && !server[parent[top]] && steps++ < 99) top = parent[top]
      sshd = parent[top]; roots = children[sshd]
    }
    descend(top, mine); descend(roots, theirs)
    n = split(roots, list, " ")
    for (i = 1; i <= n; i++) if (list[i] != top) tops = tops " " list[i]
    for (pid in parent) {
      if (pid in mine || kernel[pid]) continue
      if (pid in theirs) { if (owned++ < 2000) own = own " " pid; else partial = 1 }
      else if (sshd && start[pid] + 100 * age >= start[probe] + 0) { if (young++ < 300) near = near " " pid; else partial = 1 }
    }
    n = split(lockers, list, " ")
    for (i = 1; i <= n; i++) if (list[i] in parent && !listed[list[i]]++ && kept++ < 40) holders = holders " " list[i]
    print sshd + 0 ":" tops ":" own ":" near ":" holders ":" partial ":"
  }')
  IFS=:
  set -- $chosen
  unset IFS
  server=$1 tops=$2 own=$3 near=$4 lockers=$5 partial=$6
}

# each prints PID/$1 for every further argument.
each() {
  name=$1
  shift
  for pid; do echo "$pid/$name"; done
}

show() { grep '' /dev/null "$@" | head -n 20000; }

sample() {
  choose
  echo "@sample $server"
  [ -z "$partial" ] || echo @partial
  show $(each stat $$ $server $own $near $lockers)
  show $(each 'task/*/stat' $own) $(each 'task/*/wchan' $own)
  grep -E '^(rchar|read_bytes|write_bytes|voluntary_ctxt_switches):' /dev/null $(each io $own $near) $(each 'task/*/status' $own) | head -n 20000
  # Of a call's registers only small numbers are wanted: descriptors and counts.
  show $(each 'task/*/syscall' $own) | awk '{ print $1, (length($2) < 7 ? $2 : "-"), (length($3) < 7 ? $3 : "-") }'
}

descriptors() {
  files=$(ls -ln /dev/null $(each fd/ $own) | awk '/^[0-9]+\/fd\/:$/ || /^l...------.* [0-9]+ -> /' | head -n 20000)
  printf '%s\n' "$files"
  ls -ln /dev/null $(each fd/ $server $near) | awk '
    /^[0-9]+\/fd\/:$/ { print; first = 1 }
    /^l...------.* [0-9]+ -> / && (first || / -> pipe:/) { first = 0; if (count++ < 20000) print }
    END { if (count > 20000) print "@partial" }'
  grep -E '^(ino|tfd):' /dev/null $(each 'fdinfo/*' $own) | awk 'NR <= 20000 { print $1, $2 }'
  sockets=$(printf '%s\n' "$files" | awk '/ -> socket:/ && n++ < 2000 { gsub(/[^0-9]/, "", $NF); printf "%s ", $NF }')
  [ -n "$sockets" ] || return 0
  wanted='BEGIN { n = split(sockets, list, " "); for (i = 1; i <= n; i++) wanted[list[i]] = 1 }'
  grep '' net/tcp net/tcp6 net/udp net/udp6 | awk -v sockets="$sockets" "$wanted"' { sub(/: */, " ") } $11 in wanted { print "@inet", $11, $1, $3, $4, $5 }'
  ss -xnp | awk -v sockets="$sockets" "$wanted"' $8 in wanted { print "@unix", $8, $5, $9 }'
}

# A program that asks for a password turns echo off, and a dialog takes keys one by one.
terminals() {
  for number in $(show $(each stat $own) | awk '{ sub(/.*\) /, "") } int($5 / 256) % 4096 == 136 && !seen[$5]++ && n++ < 20 { print $5 % 256 + int($5 / 1048576) * 256 }'); do
    echo "@terminal /dev/pts/$number" $(stty -a -F "/dev/pts/$number" | tr ' ' '\n' | grep -xE -e '-(echo|icanon)')
  done
}

text_at() { dd if="$1/mem" bs=1 skip=$(($2)) count=256 | tr '\n\0' '?\n' | head -n 1; }

# mounts finds the mount that each stalled thread's call is about, and the others that a server stands behind.
mounts() {
  stalled=$({
    grep -lE "$mount_waits" /dev/null $(each 'task/*/wchan' $own)
    grep -l ') D ' /dev/null $(each 'task/*/stat' $own)
  } | awk '{ sub(/\/[a-z]*$/, "") } !seen[$0]++ && n++ < 20')
  for thread in $stalled; do
    path= call=-1
    read -r call first second rest <"$thread/syscall"
    case $call:$first in
    -1:* | running:*) ;;
    *ffffff9c)
      path=$(text_at "$thread" "$second")
      case $path in [!/]*) path=$(readlink "$thread/cwd")/$path ;; esac
      ;;
    *:0x? | *:0x?? | *:0x???) path=$(readlink "$thread/fd/$(($first))") ;;
    *) path=$(text_at "$thread" "$first") ;;
    esac
    { printf '%s\n' "$path" | head -n 1 && cat "$thread/mountinfo"; } | awk -v thread="${thread##*/}" '
      NR == 1 { path = $0 "/"; next }
      { point = $5; gsub(/\\040/, " ", point); for (i = 7; i < NF && $i != "-"; i++); type = $(i + 1) }
      path != "/" && index(path, point == "/" ? point : point "/") == 1 && length(point) >= longest { longest = length(point); best = type " " point }
      type ~ /^(nfs4?$|cifs|smb|ceph|9p|fuse$|fuse\.|fuseblk|lustre|afs|virtiofs|autofs)/ && n++ < 50 { print "@mount", thread, "any", type, point }
      END { if (best != "") print "@mount", thread, "named", best }'
  done
}

locks() {
  awk '$2 == "->" && n++ < 2000 { print "@blocked", $6, $7 } $2 != "->" && $4 == "WRITE" && m++ < 2000 { print "@locked", $5, $6 }' locks
  infos=$(each 'fdinfo/*' $lockers)
  # A script locks its own descriptor by a flock(1) that has long gone.
  grep -qE 'lock_(inode|file)_wait' /dev/null $(each wchan $own) && infos="$infos [0-9]*/fdinfo/[3-9] [0-9]*/fdinfo/200"
  grep '^lock:' /dev/null $infos | awk -F '[/: \t]+' '!/->/ && !seen[$1, $3]++ && count[$1]++ < 4 && n++ < 60 { print $1, $3, $12 }' |
    while read -r holder fd inode; do
      path=$(readlink "$holder/fd/$fd" | head -n 1)
      [ -n "$path" ] || continue # it has let go since, and every command line holds an empty name
      show "$holder/stat"
      printf '@held %s %s %s\n' "$holder" "$inode" "$path"
      # Reading the arguments of a stalled process can stall too.
      [ -n "$stalled" ] || echo "@named $inode" $(grep -lF -e "$path" /dev/null $(each cmdline $own))
    done
  ls -id /var/lib/dpkg/lock-frontend /var/lib/dpkg/lock /var/lib/apt/lists/lock /var/cache/apt/archives/lock /var/lib/rpm/.rpm.lock |
    awk '{ print "@known", $1, $2 }'
  for path in /var/run/yum.pid /var/run/zypp.pid /var/cache/dnf/metadata_lock.pid /var/cache/dnf/download_lock.pid /var/lib/dnf/rpmdb_lock.pid; do
    holder=
    [ -f "$path" ] && read -r holder <"$path"
    case $holder in '' | *[!0-9]*) ;; *) show "$holder/stat" && echo "@pidfile $holder $path" ;; esac
  done
}

# sessions prints the random names by which Ansible's commands on one connection can be told apart.
sessions() {
  [ -z "$roots$stalled" ] || return 0
  for top in $tops; do
    echo "@session $top" $(tr '\0' ' ' <"$top/cmdline" | grep -oE "$marks" | head -n 1)
  done
}

# strangers prints the processes that descend from another connection.
strangers() {
  [ -n "$SSH_CONNECTION" ] || return 0
  lively=$(grep -l ') [RS] ' /dev/null $(each stat $near) | awk '{ sub(/stat$/, "environ"); print }')
  echo @strangers $(grep -LF -e "SSH_CONNECTION=$SSH_CONNECTION" /dev/null $(grep -lF SSH_CONNECTION= /dev/null $lively))
}

probe </dev/null 2>/dev/null

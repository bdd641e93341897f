# For the cases' setup scripts, which run as root on the target.

await() { until [ -e "$1" ]; do sleep 0.05; done; }

# program NAME installs the Python on standard input as a program of that name.
program() { { echo '#!/usr/bin/python3' && cat; } >"/usr/local/bin/$1" && chmod +x "/usr/local/bin/$1"; }

# package NAME builds /mnt/NAME.deb, whose postinst is on standard input. apt and dpkg then know no other package.
package() {
  mkdir -p "/mnt/$1/DEBIAN"
  printf 'Package: %s\nVersion: 1\nArchitecture: all\nMaintainer: nobody\nDescription: test\n' "$1" >"/mnt/$1/DEBIAN/control"
  cat >"/mnt/$1/DEBIAN/postinst"
  chmod 755 "/mnt/$1/DEBIAN/postinst"
  dpkg-deb --build "/mnt/$1" "/mnt/$1.deb"
  for folder in /var/lib/dpkg /var/lib/apt /etc/apt; do mount -t tmpfs -o mode=755 none $folder; done
  mkdir -p /var/lib/dpkg/info /var/lib/dpkg/updates /var/lib/apt/lists/partial /etc/apt/apt.conf.d
  touch /var/lib/dpkg/status
}

# hold_lock NAME FILE starts a program of that name, which locks the file as dpkg does.
hold_lock() {
  program "$1" <<END
import fcntl, time
lock = open("$2", "w")
fcntl.lockf(lock, fcntl.LOCK_EX)
open("/mnt/$1.holds", "w")
time.sleep(600)
END
  "$1" &
  await "/mnt/$1.holds"
}

# dead_mount FOLDER mounts a file system whose server never answers.
dead_mount() {
  mkdir -p "$1"
  program no-server <<END
import ctypes, os, time
options = "fd=%d,rootmode=40000,user_id=0,group_id=0,allow_other" % os.open("/dev/fuse", os.O_RDWR)
assert ctypes.CDLL(None).mount(b"server:/share", b"$1", b"fuse", 0, options.encode()) == 0
open("$1.mounted", "w")
time.sleep(600)
END
  no-server &
  await "$1.mounted"
}

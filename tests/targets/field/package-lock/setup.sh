program pkg-get <<END
import fcntl, sys, time
while True:
    with open(sys.argv[1], "w") as lock:
        try:
            fcntl.lockf(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except OSError:
            pass
    time.sleep(1)
END
hold_lock auto-upgrade /mnt/packages.db

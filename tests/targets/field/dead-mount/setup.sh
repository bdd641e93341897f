dead_mount /mnt/archive
dead_mount /mnt/other

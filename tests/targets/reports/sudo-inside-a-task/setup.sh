echo 'deploy ALL=(ALL) ALL' >/etc/sudoers

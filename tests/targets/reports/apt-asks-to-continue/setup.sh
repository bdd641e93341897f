echo '#!/bin/sh' | package old
dpkg --install /mnt/old.deb

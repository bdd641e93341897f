printf '#!/bin/bash\nread -p "Choose a log (exit: q): " choice\n' >/usr/local/bin/choose
chmod +x /usr/local/bin/choose
echo /usr/local/bin/choose >~deploy/.bashrc

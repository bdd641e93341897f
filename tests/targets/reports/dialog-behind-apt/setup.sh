package loader <<END
#!/bin/sh
TERM=xterm whiptail --msgbox 'The boot disk has changed.' 10 40 </dev/tty >/dev/tty
END

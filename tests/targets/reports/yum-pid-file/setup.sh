program yum <<END
import os, time
while os.path.exists("/var/run/yum.pid"):
    time.sleep(2)
with open("/var/run/yum.pid", "w") as file:
    file.write(str(os.getpid()))
time.sleep(600)
END
yum &
await /var/run/yum.pid

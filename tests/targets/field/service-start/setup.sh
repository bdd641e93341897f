program svc-manager <<END
import socket
server = socket.socket(socket.AF_UNIX)
server.bind("/run/manager.sock")
server.listen()
jobs = []
while True:
    jobs.append(server.accept())
END
program systemctl <<END
import select, socket
bus = socket.socket(socket.AF_UNIX)
bus.connect("/run/manager.sock")
waiter = select.poll()
waiter.register(bus, select.POLLIN)
waiter.poll()
END
svc-manager &
await /run/manager.sock

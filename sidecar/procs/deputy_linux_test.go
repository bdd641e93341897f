package procs

import (
	"net"
	"os"
	"runtime"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestADeputyReadsWhatIsRefused(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only root can give one thread fewer rights than another")
	}
	secret := strings.Clone("in memory")
	address := int64(uintptr(unsafe.Pointer(unsafe.StringData(secret))))
	// A thread with another user's file rights stands for the sidecar. It ends with its goroutine.
	refused := func() (call, memory string) {
		done := make(chan struct{})
		go func() {
			defer close(done)
			runtime.LockOSThread()
			_ = unix.Setfsuid(65534)
			call, _ = readCall(os.Getpid(), os.Getpid())
			if file, err := OpenMemory(os.Getpid()); err == nil {
				defer file.Close()
				data := make([]byte, len(secret))
				n, _ := file.ReadAt(data, address)
				memory = string(data[:n])
			}
		}()
		<-done
		return call, memory
	}
	if call, memory := refused(); call != "" || memory != "" {
		t.Fatalf("nothing was refused: %q, %q", call, memory)
	}
	ours, theirs := net.Pipe()
	go func() { _ = ServeAsDeputy(theirs) }()
	UseDeputy(ours)
	defer func() { _ = deputy.Swap(nil).Close() }()
	if call, memory := refused(); call == "" || memory != secret {
		t.Errorf("got %q, %q", call, memory)
	}
}

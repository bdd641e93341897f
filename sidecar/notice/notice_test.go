package notice

import (
	"bufio"
	"fmt"
	"io"
	"reflect"
	"testing"
	"time"
)

func TestAStuckReaderHoldsNobodyUp(t *testing.T) {
	reader, pipe := io.Pipe()
	defer reader.Close()
	w := NewWriter(pipe)
	for range 10 * queueLength {
		w.Say("waiting", "h1", "text")
	}
	w.Flush()
	if line, _ := bufio.NewReader(reader).ReadString('\n'); line != "forkguard: waiting: h1: text\n" {
		t.Error(line)
	}
}

func TestHostsInOneStateShareNoticesThatBackOff(t *testing.T) {
	var board Board
	var times []int
	for second := 60; second < 1000; second++ {
		now := time.Duration(second) * time.Second
		standing := []Standing{{"h1", "ssh", now - time.Second}}
		if second > 60 {
			standing = append(standing, Standing{"h2", "ssh", now})
		}
		for _, group := range board.Due(now, standing) {
			if times = append(times, second); !reflect.DeepEqual(group, []int{1, 0}) {
				t.Error(second, group)
			}
		}
	}
	if !reflect.DeepEqual(times, []int{61, 121, 241, 481, 961}) {
		t.Error(times)
	}
}

func TestStatesAreKeptApartAndForgotten(t *testing.T) {
	var board Board
	standing := []Standing{{"h1", "ssh", time.Minute}, {"h2", "lock", time.Hour}}
	board.Due(0, standing)
	if due := board.Due(gather, standing); !reflect.DeepEqual(due, [][]int{{1}, {0}}) {
		t.Error(due)
	}
	if board.Due(time.Hour, nil); len(board.due)+len(board.said) != 0 {
		t.Error(board)
	}
}

func TestNeitherFlickerNorATrickleMakesAFlood(t *testing.T) {
	var flicker, trickle Board
	flickers, trickles := 0, 0
	var arrived []Standing
	for second := 60; second < 120; second++ {
		now := time.Duration(second) * time.Second
		flickers += len(flicker.Due(now, []Standing{{"h1", fmt.Sprint(second), now}}))
		arrived = append(arrived, Standing{fmt.Sprint(second), "ssh", time.Minute})
		trickles += len(trickle.Due(now, arrived))
	}
	if flickers != 1 || trickles != 2 {
		t.Error(flickers, trickles)
	}
}

func TestHosts(t *testing.T) {
	if got := Hosts([]string{"a", "b", "c", "d", "e", "f", "g"}); got != "a, b, c, d, e and 2 more" {
		t.Error(got)
	}
}

package main

import (
	"math/rand/v2"
	"testing"
)

func TestTheDefaultRunDealsEachFaultOnceAndALongOneRepeatsThemAll(t *testing.T) {
	d, dealt := dealer{random: rand.New(rand.NewPCG(1, 0))}, map[string]int{}
	for range faults {
		dealt[d.deal().name]++
	}
	if len(dealt) != len(faults) {
		t.Errorf("the first deck has %d of %d kinds: %v", len(dealt), len(faults), dealt)
	}
	for range costlyEvery * len(faults) {
		dealt[d.deal().name]++
	}
	for _, f := range faults {
		if count := dealt[f.name]; count < 2 || (count == 2) != f.costly {
			t.Errorf("%s was dealt %d times", f.name, count)
		}
	}
}

package main

import (
	"math/rand/v2"
	"slices"
)

// costlyEvery is how many decks share one of each costly fault.
const costlyEvery = 4

// dealer deals faults from shuffled decks, which gives even a short run every kind.
type dealer struct {
	random *rand.Rand
	deck   []fault
	decks  int
}

func (d *dealer) deal() fault {
	if len(d.deck) == 0 {
		d.deck = slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return f.costly && d.decks%costlyEvery != 0 })
		d.random.Shuffle(len(d.deck), func(i, j int) { d.deck[i], d.deck[j] = d.deck[j], d.deck[i] })
		d.decks++
	}
	next := d.deck[0]
	d.deck = d.deck[1:]
	return next
}

package signin

import (
	"errors"
	"fmt"
)

// code is all that the browser learns of a failure.
type code string

const (
	// expired is for a sign-in that took too long, or that this browser did not start.
	expired code = "expired"
	// denied is the provider's no, or the user's.
	denied code = "denied"
	// refused is our no to what the provider answered.
	refused code = "refused"
	// unavailable is for a provider that is down or set up wrongly.
	unavailable code = "unavailable"
)

type codedError struct {
	error
	code code
}

func (c code) because(format string, args ...any) error {
	return &codedError{error: fmt.Errorf(format, args...), code: c}
}

func codeOf(err error) code {
	if coded, is := errors.AsType[*codedError](err); is {
		return coded.code
	}
	return unavailable
}

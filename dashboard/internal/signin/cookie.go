package signin

import (
	"net/http"
	"strconv"
	"time"
)

// cookieName numbers the cookies of one kind. Browsers let no other host, and no plain HTTP, set one that starts with __Host-.
func (s *SignIn) cookieName(kind string, number int) string {
	name := "winch-" + kind
	if number > 0 {
		name += "-" + strconv.Itoa(number)
	}
	if s.secure {
		return "__Host-" + name
	}
	return name
}

// cookie returns one that removes its namesake if lifetime is zero.
func (s *SignIn) cookie(kind string, number int, value string, lifetime time.Duration) *http.Cookie {
	seconds := -1
	if lifetime > 0 {
		seconds = int((lifetime-1)/time.Second) + 1
	}
	return &http.Cookie{
		Name: s.cookieName(kind, number), Value: value, Path: "/", MaxAge: seconds,
		HttpOnly: true, Secure: s.secure, SameSite: http.SameSiteLaxMode,
	}
}

func (s *SignIn) cookieValue(r *http.Request, kind string, number int) string {
	cookie, err := r.Cookie(s.cookieName(kind, number))
	if err != nil {
		return ""
	}
	return cookie.Value
}

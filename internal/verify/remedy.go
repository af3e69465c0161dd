package verify

// BackendRemedy says what to do about an instance that fails its probes.
const BackendRemedy = "Check that the backend runs at its addresses and answers the service's verify request."

const checkerFault = "the checker of forward_auth is down or answers 5xx, so users get 503"

// Remedy says what an operator should check after this reply. It is "" for a good one.
func (r Reply) Remedy() string {
	switch r.Outcome {
	case Good:
		return ""
	case NoReply:
		return "Check proxies.traffic, and that the server can reach the proxy at that address."
	case Unnamed:
		return "Check proxies.traffic: it must be the address of a listener that serves this service."
	case OtherProxy:
		return "Check proxies.traffic. If proxies share that address, give each its own under proxies.nodes."
	case WrongRoute, OtherInstance:
		return `Check with "controlplane route" where that URL goes, and with "controlplane nodes diff" what the proxy lacks.`
	}
	if r.Fault == checkerFault {
		return "Check that the service at the URL of forward_auth runs, and that the proxy can reach it."
	}
	return BackendRemedy
}

package api

// Adoption says which held proxies were taken over.
type Adoption struct {
	Proxies int      `json:"proxies" doc:"How many were held, lost ones included."`
	Stores  []string `json:"stores" doc:"The stores whose config they had. No proxy of those is held any more."`
}

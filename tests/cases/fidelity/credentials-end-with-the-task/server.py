import http.server


class H(http.server.BaseHTTPRequestHandler):
    def do_GET(s):
        a = s.headers.get("Authorization")
        s.send_response(200 if a else 401)
        s.send_header("WWW-Authenticate", 'Basic realm="r"')
        s.end_headers()
        s.wfile.write(b"authorised")

    def log_message(*a):
        pass


h = http.server.HTTPServer(("127.0.0.1", 0), H)
open("port", "w").write(str(h.server_port))
h.serve_forever()

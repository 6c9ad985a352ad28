// An unsigned key that orders as the element's value does. The two zeros of a float get one key.
module leeboard_order_key #(
    parameter integer BITS   = 8,
    parameter [0:0]   SIGNED = 1'b0,
    parameter [0:0]   FLOAT  = 1'b0
) (
    input  wire [BITS-1:0] code,
    output wire [BITS-1:0] key
);
  localparam [BITS-1:0] SIGN = ~({BITS{1'b1}} >> 1);

  wire negative = code[BITS-1] && code != SIGN;
  assign key = FLOAT ? (negative ? ~code : code | SIGN) : SIGNED ? code ^ SIGN : code;
endmodule

// What `leeboard_wide_product` gives, and when, for a b that is a power of two or zero. It takes no
// DSP, and for a constant b no logic but the adder.
module leeboard_shifted_sum #(
    parameter integer A_BITS   = 20,
    parameter integer B_BITS   = 4,
    parameter integer C_BITS   = 2,
    parameter integer SUM_BITS = 25
) (
    input  wire                clk,
    input  wire [  A_BITS-1:0] a,
    input  wire [  B_BITS-1:0] b,
    input  wire [  C_BITS-1:0] c,
    output reg  [SUM_BITS-1:0] sum
);
  reg [A_BITS-1:0] value;
  reg [B_BITS-1:0] power;
  reg [C_BITS-1:0] addend;
  reg [SUM_BITS-1:0] picked, shifted;
  integer place;

  always @* begin
    picked = 0;
    for (place = 0; place < B_BITS; place = place + 1)
      picked = picked
          | {SUM_BITS{power[place]}} & {{SUM_BITS - A_BITS{value[A_BITS-1]}}, value} << place;
  end

  always @(posedge clk) begin
    value   <= a;
    power   <= b;
    addend  <= c;
    shifted <= picked;
    sum     <= shifted + {{SUM_BITS - C_BITS{addend[C_BITS-1]}}, addend};
  end
endmodule

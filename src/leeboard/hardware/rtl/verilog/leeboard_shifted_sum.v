// What `leeboard_wide_product` gives, and when, for a b that is a power of two or zero. It takes no
// DSP, and for a constant b no logic but the adder.
module leeboard_shifted_sum #(
    parameter integer A_BITS   = 20,
    parameter integer B_BITS   = 4,
    parameter integer C_BITS   = 2,
    parameter integer SUM_BITS = 25,
    parameter integer CYCLES   = 3  // or 1
) (
    input  wire                clk,
    input  wire [  A_BITS-1:0] a,
    input  wire [  B_BITS-1:0] b,
    input  wire [  C_BITS-1:0] c,
    output reg  [SUM_BITS-1:0] sum
);
  wire [A_BITS-1:0] value;
  wire [B_BITS-1:0] power;
  wire [C_BITS-1:0] addend;
  wire [SUM_BITS-1:0] shifted;
  reg [SUM_BITS-1:0] picked;
  integer place;

  always @* begin
    picked = 0;
    for (place = 0; place < B_BITS; place = place + 1)
      picked = picked
          | {SUM_BITS{power[place]}} & {{SUM_BITS - A_BITS{value[A_BITS-1]}}, value} << place;
  end

  leeboard_delay #(.WIDTH(A_BITS + B_BITS + C_BITS), .CYCLES(CYCLES / 3)) delay_inputs (
      .clk(clk), .rst(1'b0), .data({a, b, c}), .delayed({value, power, addend}));
  leeboard_delay #(.WIDTH(SUM_BITS), .CYCLES(CYCLES / 3)) delay_shifted (
      .clk(clk), .rst(1'b0), .data(picked), .delayed(shifted));

  always @(posedge clk) sum <= shifted + {{SUM_BITS - C_BITS{addend[C_BITS-1]}}, addend};
endmodule

// Gives each beat for HOLD steps, and each run of WORDS beats REPEATS times. A step takes `beat`
// if it `needs_beat`, and `data` follows the step by a cycle.
module leeboard_replay #(
    parameter integer WIDTH   = 8,
    parameter integer REPEATS = 2,
    parameter integer WORDS   = 2,
    parameter integer HOLD    = 1
) (
    input  wire             clk,
    input  wire             rst,
    input  wire             step,
    output wire             needs_beat,
    input  wire [WIDTH-1:0] beat,
    output reg  [WIDTH-1:0] data
);
  reg [WIDTH-1:0] run[0:WORDS-1];
  reg holding, replaying;
  wire [(WORDS > 1 ? $clog2(WORDS) : 1)-1:0] position;
  wire last_hold, last_word, last_repeat;
  wire moves_on = step && last_hold;

  assign needs_beat = !holding && !replaying;

  leeboard_counter #(.COUNT(HOLD)) holds (.clk(clk), .rst(rst), .step(step), .last(last_hold));
  leeboard_counter #(.COUNT(WORDS)) beats (.clk(clk), .rst(rst), .step(moves_on), .last(last_word));
  leeboard_counter #(.COUNT(REPEATS)) repeats (
      .clk(clk), .rst(rst), .step(moves_on && last_word), .last(last_repeat));
  leeboard_pointer #(.WORDS(WORDS)) pointer (
      .clk(clk), .rst(rst), .step(moves_on), .address(position));

  always @(posedge clk)
    if (rst) begin
      holding   <= 1'b0;
      replaying <= 1'b0;
    end else if (step) begin
      holding <= !last_hold;
      if (last_hold && last_word) replaying <= !last_repeat;
    end

  always @(posedge clk)
    if (step && !holding) begin
      if (replaying && REPEATS > 1) data <= run[position];
      else begin
        data <= beat;
        run[position] <= beat;
      end
    end
endmodule

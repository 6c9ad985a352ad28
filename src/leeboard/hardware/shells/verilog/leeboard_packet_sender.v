// Puts a packet on the line as leeboard_packet_receiver takes it: between flags, with its CRC.
// A byte is `taken` at most once in ten bits' time, so its source may be slow to offer the next.
module leeboard_packet_sender #(
    parameter integer CYCLES_PER_BIT = 25
) (
    input  wire       clk,
    input  wire       rst,
    input  wire [7:0] data,
    input  wire       valid,
    input  wire       last,
    output reg        taken,
    output wire       line
);
  localparam [1:0] OPENING = 2'd0, BODY = 2'd1, CHECKSUM = 2'd2, CLOSING = 2'd3;

  reg [1:0] state, place;
  reg [7:0] next, symbol;
  reg escaped, sending;
  wire [31:0] remainder;
  wire ready;
  wire is_special = next == 8'h7e || next == 8'h7d;

  leeboard_uart_sender #(.CYCLES_PER_BIT(CYCLES_PER_BIT)) uart (
      .clk(clk), .rst(rst), .data(symbol), .valid(sending), .ready(ready), .line(line));
  leeboard_crc32 crc (.clk(clk), .clear(state == OPENING), .data(next), .valid(taken), .remainder(remainder));

  always @(posedge clk) begin
    next <= state == CHECKSUM ? ~remainder[place*8+:8] : data;
    {sending, taken} <= 0;
    if (ready && !sending && (valid || state != OPENING)) begin
      sending <= 1'b1;
      if (state == OPENING || state == CLOSING) begin
        symbol <= 8'h7e;
        state  <= state + 1'b1;
      end else if (is_special && !escaped) {symbol, escaped} <= {8'h7d, 1'b1};
      else begin
        {symbol, escaped} <= {next ^ {2'b0, escaped, 5'b0}, 1'b0};
        taken <= state == BODY;
        if (state == CHECKSUM) place <= place + 1'b1;
        if (state == BODY ? last : &place) state <= state + 1'b1;
      end
    end
    if (rst) {state, place, escaped, sending, taken} <= 0;
  end
endmodule

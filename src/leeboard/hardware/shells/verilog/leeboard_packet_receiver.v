// Takes packets off the line. As in HDLC, 7e stands between packets, and 7d says that the next byte
// has bit 5 flipped. Each byte comes out as it arrives; `intact` is known only when `ended`.
module leeboard_packet_receiver #(
    parameter integer CYCLES_PER_BIT = 25
) (
    input  wire       clk,
    input  wire       rst,
    input  wire       line,
    output reg  [7:0] data,
    output reg        valid,
    output reg        ended,
    output reg        intact  // the packet ends in its own CRC
);
  reg escaped;
  wire [7:0] received;
  wire [31:0] remainder;
  wire arrived;
  wire is_flag = received == 8'h7e, is_escape = received == 8'h7d;

  leeboard_uart_receiver #(.CYCLES_PER_BIT(CYCLES_PER_BIT)) uart (
      .clk(clk), .rst(rst), .line(line), .data(received), .valid(arrived));
  leeboard_crc32 crc (.clk(clk), .clear(rst || ended), .data(data), .valid(valid), .remainder(remainder));

  always @(posedge clk) begin
    data <= received ^ {2'b0, escaped, 5'b0};
    valid <= arrived && !is_flag && !is_escape;
    ended <= arrived && is_flag;
    intact <= remainder == 32'hdebb20e3;
    if (arrived) escaped <= is_escape;
    if (rst) {valid, ended, escaped} <= 0;
  end
endmodule
